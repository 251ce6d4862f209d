//! The files of a container, running or not, which the engine gives and takes as tar archives.

use bollard::query_parameters::{ContainerArchiveInfoOptions, DownloadFromContainerOptions, UploadToContainerOptions};
use futures::TryStreamExt;

use crate::docker::{
    client::Docker,
    error::{EngineError, if_found},
};

/// In the mode of a file, as Go has it.
const IS_A_FOLDER: u32 = 1 << 31;
const LARGEST_EMPTY_ARCHIVE: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    File,
    Folder,
    EmptyFolder,
}

impl Docker {
    /// `None` if nothing is there.
    pub async fn kind_of_file(&self, container: &str, path: &str) -> Result<Option<FileKind>, EngineError> {
        let options = ContainerArchiveInfoOptions { path: path.into() };
        let found = if_found(self.ask(|api| api.get_container_archive_info(container, Some(options))).await)?;
        Ok(Some(match found {
            None => return Ok(None),
            Some(stat) if stat.file_mode & IS_A_FOLDER == 0 => FileKind::File,
            Some(_) => match self.download(container, path, LARGEST_EMPTY_ARCHIVE).await? {
                Some(bytes) if tar::Archive::new(&*bytes).entries().is_ok_and(|all| all.count() == 1) => {
                    FileKind::EmptyFolder
                }
                _ => FileKind::Folder,
            },
        }))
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
