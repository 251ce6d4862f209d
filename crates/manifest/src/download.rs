use std::{sync::Arc, time::Duration};

use ashore_report::{Code, Finding};
use ashore_system::{Download, sources};

use crate::{SourceFile, fence, file};

const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) async fn download(url: &str) -> Result<Arc<SourceFile>, Box<Finding>> {
    fence::forbid("a URL would be downloaded")?;
    let download = Download { url, most_mib: file::LARGEST_MIB, patience: DOWNLOAD_PATIENCE };
    let name = download.shown();
    if !url.starts_with("https://") {
        return Err(file::unreadable(
            &name,
            "is not https, so anyone on the network could alter it",
            "use an https URL",
        )
        .into());
    }
    let file = match download.fetch(|_, _| {}).await {
        Ok(bytes) => SourceFile::read(&name, bytes.as_slice())?,
        Err(why) => {
            return Err(file::unreadable(&name, &format!("cannot be downloaded: {why}"), "check the URL").into());
        }
    };
    if !sources::note_download(url, &file.text) {
        let cause = format!("{name} has changed since the promoted revision was deployed");
        return Err(Finding::new(
            Code::NotPromotable,
            cause,
            "deploy the --from environment again, and promote that revision",
        )
        .into());
    }
    Ok(file)
}
