//! A chart and its values, as arguments for Helm.

use std::path::{Path, PathBuf};

use ashore_health::image::Image;
use ashore_manifest::{ImageChoice, Manifest, SourceFile, images_in, merge, read_documents, read_settings};
use ashore_report::{Failure, Reporter};
use ashore_system::Program;
use serde_json::{Map, Value};

use super::Release;

const SECRET_WORDS: [&str; 5] = ["password", "secret", "token", "key", "credential"];

#[derive(Clone, Default)]
pub struct Chart {
    /// A folder, an archive, a URL or `repo/name`.
    pub location: PathBuf,
    pub version: Option<String>,
    pub values: Vec<PathBuf>,
    /// Merged over the files.
    pub inline: Map<String, Value>,
    pub set: Vec<String>,
    pub set_string: Vec<String>,
    pub images: Vec<ImageChoice>,
    /// Without this, and with no values given, Helm keeps those of the last revision.
    pub resets_values: bool,
}

impl Chart {
    /// `repo/name` looks just like a mistyped path, which is what it is unless Helm knows the repository.
    pub async fn is_in_a_repository(written: &str) -> bool {
        let list = Program::new("helm").args(["repo", "list", "--output=json"]).output().await.unwrap_or_default();
        let known: Vec<Value> = serde_json::from_slice(&list).unwrap_or_default();
        known.iter().any(|repository| repository["name"].as_str() == written.split('/').next())
    }

    /// Adds the release's name, the chart and its values to a command.
    pub(super) async fn arguments(
        &self,
        helm: Program,
        release: &Release,
        reporter: &Reporter,
    ) -> Result<Program, Failure> {
        self.set.iter().chain(&self.set_string).for_each(|pairs| hide_secrets(pairs, reporter));
        let helm = helm.args([Path::new(&release.name), &self.argument()]).each("--version", &self.version);
        let helm = helm.each("--namespace", Some(&release.namespace).filter(|namespace| !namespace.is_empty()));
        let helm =
            self.with_values(helm, reporter).await?.each("--set", &self.set).each("--set-string", &self.set_string);
        Ok(helm.each("--set-string", self.image_values().await?))
    }

    fn argument(&self) -> PathBuf {
        let is_like_a_flag = self.location.to_string_lossy().starts_with('-');
        if is_like_a_flag { Path::new(".").join(&self.location) } else { self.location.clone() }
    }

    /// Helm reads plain files itself. Decrypted values and inline ones reach it on standard input.
    async fn with_values(&self, helm: Program, reporter: &Reporter) -> Result<Program, Failure> {
        let mut files = Vec::new();
        for path in &self.values {
            files.push(read_settings(path, reporter).await?);
        }
        let is_plain = |(file, path): (&std::sync::Arc<SourceFile>, &PathBuf)| {
            file.provenance.is_none() && path.is_file() && !file.name.contains([',', '"'])
        };
        let plain = files.iter().zip(&self.values).take_while(|pair| is_plain(*pair)).count();
        let mut merged = Map::new();
        for document in files[plain..].iter().flat_map(|file| read_documents(file, &mut Vec::new())) {
            merge(&mut merged, document?.value.as_object().cloned().unwrap_or_default());
        }
        merge(&mut merged, self.inline.clone());
        let helm = helm.each("--values", &self.values[..plain]);
        Ok(if merged.is_empty() {
            helm
        } else {
            helm.args(["--values=-"]).input(Value::from(merged).to_string().into())
        })
    }

    fn image(&self) -> Result<Option<Image<'_>>, Failure> {
        match self.images.as_slice() {
            [] => Ok(None),
            [ImageChoice { name: None, reference }] => Ok(Image::parse(reference).ok()),
            _ => Err(Failure::usage(
                "a chart takes one --image REF, with no NAME",
                "set other images with --set-string, by the chart's own values",
            )),
        }
    }

    async fn image_values(&self) -> Result<Vec<String>, Failure> {
        let Some(image) = self.image()? else { return Ok(Vec::new()) };
        if image.digest.is_some() && self.defaults().await?["image"].get("digest").is_none() {
            let fix = "give a tag, or set the digest with --set-string by the value that this chart has for it";
            return Err(Failure::usage("--image has a digest, and the chart has no value image.digest", fix));
        }
        let parts = [("repository", Some(image.repository)), ("tag", image.tag), ("digest", image.digest)];
        Ok(parts.into_iter().filter_map(|(key, value)| Some(format!("image.{key}={}", value?))).collect())
    }

    async fn defaults(&self) -> Result<Value, Failure> {
        let show =
            Program::new("helm").args(["show", "values"]).args([self.argument()]).each("--version", &self.version);
        let text = show.text().await.map_err(|error| error.failure("read the chart's values").into_bad_input())?;
        let last = read_documents(&SourceFile::new("values", text), &mut Vec::new()).pop().transpose()?;
        Ok(last.map(|document| document.value).unwrap_or_default())
    }

    /// Helm accepts any value, so a chart with other names for these would silently keep its old image.
    pub(super) fn check_image_is_used<'a>(&self, objects: impl Iterator<Item = &'a Manifest>) -> Result<(), Failure> {
        let Some(wanted) = self.image()? else { return Ok(()) };
        let registry_and_path = |image: &Image| Image { tag: None, digest: None, ..*image }.resolved();
        let is_wanted = |image: Image| {
            registry_and_path(&image) == registry_and_path(&wanted)
                && if wanted.digest.is_some() {
                    image.digest == wanted.digest
                } else {
                    // A digest that the chart adds would overrule the tag.
                    wanted.tag.is_none_or(|tag| image.tag == Some(tag) && image.digest.is_none())
                }
        };
        let used: Vec<_> = objects.flat_map(|object| images_in(&object.body)).collect();
        if used.iter().filter_map(|image| Image::parse(image).ok()).any(is_wanted) {
            return Ok(());
        }
        let cause = format!(
            "--image set image.repository and image.tag, and the chart renders {}",
            ashore_report::text::list(used)
        );
        Err(Failure::usage(cause, "use --set-string with the values that this chart has for its image"))
    }
}

/// The command is shown in plans and errors.
fn hide_secrets(pairs: &str, reporter: &Reporter) {
    let looks_secret = |(key, _): &(&str, &str)| {
        let last = key.rsplit('.').next().unwrap_or(key).to_lowercase();
        SECRET_WORDS.iter().any(|word| last.ends_with(word)) && !last.starts_with("existing")
    };
    for (key, value) in pairs.split(',').filter_map(|pair| pair.split_once('=')).filter(looks_secret) {
        reporter.hide(&format!("{key}={value}"));
    }
}
