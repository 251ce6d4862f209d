use std::sync::Arc;

use ashore_report::{Failure, Finding, Reporter};

use crate::{
    ImageChoice, Manifests, Provenance, Source, SourceFile, Template, Variables, download::download, duplicates,
    images, kustomize, sops,
};

/// Turns sources into objects: downloads, builds, renders and decrypts.
pub struct Loader<'a> {
    /// It is told what was decrypted, so that it can mask that.
    pub reporter: &'a Reporter,
    pub variables: &'a Variables,
    /// Whether a kustomization may have Helm render charts.
    pub enables_helm: bool,
}

impl Loader<'_> {
    /// Reads every source. All their faults are reported together.
    pub async fn load(&self, sources: &[Source], images: &[ImageChoice]) -> Result<Manifests, Failure> {
        let mut files = Vec::new();
        for source in sources {
            match source {
                Source::Url(url) => files.push(download(url).await),
                Source::Kustomization(folder) => {
                    let build = kustomize::Build { enables_helm: self.enables_helm, ..Default::default() };
                    let built = kustomize::build(folder, build, self.reporter).await;
                    files.push(built.map(|(text, sources)| kustomize::built_file(folder, text, sources)));
                }
                source => files.extend(source.files()),
            }
        }
        let mut manifests = self.read(files).await?;
        let unmatched = images::set_images(&mut manifests.objects, images);
        if unmatched.is_empty() { Ok(manifests) } else { Err(Failure::bad_input(unmatched)) }
    }

    pub async fn read(&self, files: Vec<Result<Arc<SourceFile>, Box<Finding>>>) -> Result<Manifests, Failure> {
        let (mut manifests, mut faults) = (Manifests::default(), Vec::new());
        for file in files {
            if let Ok(file) = &file {
                manifests.empty_files.extend(blank_files(file));
            }
            match self.prepare(file).await {
                Ok(file) => faults.extend(manifests.read(&file)),
                Err(fault) => faults.push(*fault),
            }
        }
        manifests.objects.iter().for_each(|object| self.reporter.register_secrets_of(&object.body));
        faults.extend(duplicates(manifests.objects.iter().map(|manifest| (manifest.key.clone(), manifest))));
        if faults.is_empty() { Ok(manifests) } else { Err(Failure::bad_input(faults)) }
    }

    async fn prepare(&self, file: Result<Arc<SourceFile>, Box<Finding>>) -> Result<Arc<SourceFile>, Box<Finding>> {
        match file? {
            file if file.provenance.is_some() => Ok(file),
            file if file.is_template() => Template::of_file(&file).render_file(self.variables),
            file => sops::decrypt(file, self.reporter).await,
        }
    }
}

/// Of the files that a person keeps. A template that renders nothing is not blank.
fn blank_files(file: &Arc<SourceFile>) -> Vec<Finding> {
    let written = match &file.provenance {
        None => std::slice::from_ref(file),
        Some(Provenance::Kustomization(files)) => files.as_slice(),
        Some(_) => &[],
    };
    written.iter().filter(|file| file.is_blank()).map(|file| file.blank_finding()).collect()
}
