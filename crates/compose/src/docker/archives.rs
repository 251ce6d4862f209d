//! The files of a container, running or not, which the engine gives and takes as tar archives.

use bollard::{
    container::PathStatResponse,
    query_parameters::{ContainerArchiveInfoOptions, DownloadFromContainerOptions, UploadToContainerOptions},
};
use futures::TryStreamExt;

use crate::docker::{
    client::Docker,
    error::{EngineError, if_found},
};

/// In the mode of a file, as Go has it.
const IS_A_FOLDER: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    File,
    Folder,
}

impl Docker {
    /// `None` if nothing is there.
    pub async fn kind_of_file(&self, container: &str, path: &str) -> Result<Option<FileKind>, EngineError> {
        let options = ContainerArchiveInfoOptions { path: path.into() };
        let found = if_found(self.ask(|api| api.get_container_archive_info(container, Some(options))).await)?;
        let kind =
            |stat: PathStatResponse| if stat.file_mode & IS_A_FOLDER == 0 { FileKind::File } else { FileKind::Folder };
        Ok(found.map(kind))
    }

    /// `None` if it is larger than `most` bytes.
    pub async fn download(&self, container: &str, path: &str, most: usize) -> Result<Option<Vec<u8>>, EngineError> {
        let options = DownloadFromContainerOptions { path: path.into() };
        self.ask(async |api| {
            let (mut parts, mut archive) =
                (std::pin::pin!(api.download_from_container(container, Some(options))), Vec::new());
            while let Some(part) = parts.try_next().await? {
                archive.extend(part);
                if archive.len() > most {
                    return Ok(None);
                }
            }
            Ok(Some(archive))
        })
        .await
    }

    pub async fn upload(&self, container: &str, folder: &str, archive: &[u8]) -> Result<(), EngineError> {
        let options = UploadToContainerOptions { path: folder.into(), ..Default::default() };
        self.ask(|api| api.upload_to_container(container, Some(options), bollard::body_full(archive.to_vec().into())))
            .await
    }
}
