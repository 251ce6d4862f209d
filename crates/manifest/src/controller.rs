//! Files and kustomizations as Argo CD and Flux read them: with no templates, and with edits of their own.

use std::{path::Path, sync::Arc};

use ashore_report::{Failure, Finding, Reporter};
use ashore_system::{private_folder, write_within};
use serde_json::Value;

use crate::{SourceFile, kustomize, sops};

/// Decrypted if it is encrypted. A Secret for which there is no key gets stand-ins.
pub async fn read_file(path: &Path, reporter: &Reporter) -> Result<Arc<SourceFile>, Box<Finding>> {
    let file = SourceFile::open(path)?;
    sops::decrypt(file.clone(), reporter).await.or_else(|fault| sops::with_stand_ins(&file).ok_or(fault))
}

pub struct Kustomization<'a> {
    pub folder: &'a Path,
    /// What takes the place of the folder's own kustomization, which need not exist.
    pub edited: Option<&'a Value>,
    pub enables_helm: bool,
}

impl Kustomization<'_> {
    /// `finish` may rewrite what kustomize has printed.
    pub async fn build(
        &self,
        finish: impl FnOnce(String) -> Result<String, Box<Finding>>,
        reporter: &Reporter,
    ) -> Result<Arc<SourceFile>, Box<Finding>> {
        let build =
            kustomize::Build { enables_helm: self.enables_helm, is_for_a_controller: true, edited: self.edited };
        let (text, files) = kustomize::build(self.folder, build, reporter).await?;
        Ok(kustomize::built_file(self.folder, finish(text)?, files))
    }
}

/// Has kustomize change the objects in `text`, by a `kustomization` that names no resources.
pub async fn kustomized(text: &str, kustomization: &Value, reporter: &Reporter) -> Result<String, Failure> {
    let (folder, mut kustomization) = (private_folder()?, kustomization.clone());
    kustomization["resources"] = vec!["objects.yaml"].into();
    write_within(folder.path(), "objects.yaml", text.as_bytes())?;
    write_within(folder.path(), "kustomization.yaml", kustomization.to_string().as_bytes())?;
    Ok(kustomize::build(folder.path(), Default::default(), reporter).await?.0)
}
