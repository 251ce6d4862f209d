//! A source of an Application that is a chart. Argo CD has Helm render it, and makes no release.

use std::path::{Path, PathBuf};

use ashore_helm::{Assignment, Chart, Place, SetFlag, Surroundings, Values, file_of_chart};
use ashore_manifest::{Manifest, SourceFile, read_documents};
use ashore_report::{Code, Failure, FieldPath, Finding};
use ashore_syntax::Json;
use serde_json::Value;

use crate::{
    app::{Content, not_expanded},
    reader::{Reader, values_at},
    sources::{folder, git::Revision},
};

pub(super) struct HelmSource<'a> {
    pub definition: &'a Manifest,
    pub source: &'a Value,
    /// Where `source` is in the definition.
    pub field: &'a str,
    pub chart: &'a Path,
    /// Present for a chart that is in a repository of files.
    pub root: Option<&'a Path>,
}

impl HelmSource<'_> {
    pub async fn render(&self, reader: &Reader<'_>) -> Result<Content, Failure> {
        let helm = &self.source["helm"];
        let mut chart =
            Chart { location: self.chart.into(), asked_for_by: self.definition.origin.clone(), ..Chart::default() };
        for (name, index) in helm["valueFiles"].items().iter().zip(0..) {
            let found = self.values_files(reader, &self.with_environment(name.text())).await?;
            if found.is_empty() && helm["ignoreMissingValueFiles"] != true {
                return Err(self.fault(format!("its source has no {}", name.text()), &format!("valueFiles[{index}]")));
            }
            chart.values.extend(found);
        }
        chart.values.extend(self.inline_values()?);
        for (parameter, index) in helm["parameters"].items().iter().zip(0..) {
            let flag = if parameter["forceString"] == true { SetFlag::Text } else { SetFlag::Typed };
            let value = self.with_environment(parameter["value"].text());
            // A value in braces is a list, and in any other a comma is no separator.
            let value = if value.starts_with('{') && value.ends_with('}') {
                value
            } else {
                value.replace("\\,", ",").replace(',', "\\,")
            };
            chart.set.push(self.assignment(flag, parameter, &value, &format!("parameters[{index}]")));
        }
        for (parameter, index) in helm["fileParameters"].items().iter().zip(0..) {
            let field = format!("fileParameters[{index}]");
            let Some((root, folder, name)) = self.place_of(reader, parameter["path"].text()).await? else {
                return Err(not_expanded(
                    "it sets a value from a file within a chart's archive",
                    "set that value in valuesObject",
                    &self.field_of(&field),
                )
                .into());
            };
            let path = folder::existing(&root, &folder, name, &self.field_of(&field))?;
            chart.set.push(self.assignment(SetFlag::File, parameter, &path.to_string_lossy(), &field));
        }
        chart
            .render_flags
            .extend(helm["apiVersions"].items().iter().map(|own| format!("--api-versions={}", own.text())));
        chart.render_flags.extend(helm["kubeVersion"].as_str().map(|own| format!("--kube-version={own}")));
        chart.render_flags.extend((helm["skipSchemaValidation"] == true).then(|| "--skip-schema-validation".into()));
        let name = helm["releaseName"].as_str().unwrap_or(&self.definition.key.name);
        let surroundings = Surroundings { skips_definitions: helm["skipCrds"] == true, ..Surroundings::default() };
        reader.render((name, helm["namespace"].as_str().unwrap_or(self.namespace())), chart, surroundings, false).await
    }

    fn namespace(&self) -> &str {
        self.definition.body["spec"]["destination"]["namespace"].text()
    }

    fn field_of(&self, setting: &str) -> String {
        format!("{}.helm.{setting}", self.field)
    }

    fn fault(&self, cause: String, setting: &str) -> Failure {
        Finding::new(Code::UnreadableSource, cause, "correct it").at(FieldPath::parse(&self.field_of(setting))).into()
    }

    fn assignment(&self, flag: SetFlag, parameter: &Value, value: &str, setting: &str) -> Assignment {
        let place =
            self.definition.origin.as_ref().map(|origin| origin.locate(&FieldPath::parse(&self.field_of(setting))));
        Assignment {
            place: place.map(|own| Place { file: own.file, line: own.line }),
            ..flag.with(format!("{}={value}", parameter["name"].text()))
        }
    }

    /// With those of Argo CD's variables that do not depend on the commit.
    fn with_environment(&self, text: &str) -> String {
        let variables = [
            ("ARGOCD_APP_NAMESPACE", self.namespace()),
            ("ARGOCD_APP_NAME", &self.definition.key.name),
            ("ARGOCD_APP_PROJECT_NAME", self.definition.body["spec"]["project"].text()),
            ("ARGOCD_APP_SOURCE_PATH", self.source["path"].text()),
            ("ARGOCD_APP_SOURCE_REPO_URL", self.source["repoURL"].text()),
            ("ARGOCD_APP_SOURCE_TARGET_REVISION", self.source["targetRevision"].text()),
        ];
        variables.iter().fold(text.into(), |text: String, (name, value)| {
            text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
        })
    }

    /// The root of the repository that has the file, the folder that its name starts from, and that name.
    /// `None` for one within a chart's archive.
    async fn place_of<'n>(
        &self,
        reader: &Reader<'_>,
        name: &'n str,
    ) -> Result<Option<(PathBuf, PathBuf, &'n str)>, Failure> {
        let Some((reference, name)) = name.strip_prefix('$').and_then(|rest| rest.split_once('/')) else {
            return Ok(self.root.map(|root| (root.into(), self.chart.into(), name)));
        };
        let source = self.definition.body["spec"]["sources"].items().iter().find(|own| own["ref"] == reference);
        let source = source.ok_or_else(|| self.fault(format!("no source has ref: {reference}"), "valueFiles"))?;
        let root =
            reader.sources.git(source["repoURL"].text(), &Revision::parse(source["targetRevision"].text())).await?;
        Ok(Some((root.clone(), root, name)))
    }

    async fn values_files(&self, reader: &Reader<'_>, name: &str) -> Result<Vec<Values>, Failure> {
        if name.contains("://") {
            return Err(not_expanded(
                "it has values from a URL",
                "commit them to the repository",
                &self.field_of("valueFiles"),
            )
            .into());
        }
        let Some((root, folder, name)) = self.place_of(reader, name).await? else {
            return Ok(file_of_chart(self.chart, name).map(Values::Read).into_iter().collect());
        };
        let mut paths = vec![folder::within(&root, &folder, name)?];
        if let Some(wildcard) = name.find(['*', '?']) {
            let (start, pattern) = name.split_at(name[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
            let (start, pattern) = (folder::within(&root, &folder, start)?, folder::glob(pattern, false)?);
            let fitting = folder::entries(&start, usize::MAX).into_iter().filter(|(own, _)| pattern.is_match(own));
            paths = fitting.map(|(own, _)| folder::within(&root, &start, &own)).collect::<Result<_, _>>()?;
        }
        Ok(paths.into_iter().filter(|path| path.is_file()).map(Values::File).collect())
    }

    /// `valuesObject` takes the place of `values`.
    fn inline_values(&self) -> Result<Option<Values>, Failure> {
        let helm = &self.source["helm"];
        if helm["valuesObject"].is_object() {
            return Ok(Some(values_at(self.definition, &self.field_of("valuesObject"), &helm["valuesObject"])));
        }
        let document = read_documents(&SourceFile::new("", helm["values"].text()), &mut Vec::new()).pop().transpose();
        let document = document.map_err(|_| self.fault("its values are not YAML".into(), "values"))?;
        Ok(document.map(|own| values_at(self.definition, &self.field_of("values"), &own.value)))
    }
}
