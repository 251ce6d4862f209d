use std::{sync::Arc, time::Duration};

use ashore_report::Finding;
use ashore_system::Download;

use crate::{SourceFile, fence, file};

const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) async fn download(url: &str) -> Result<Arc<SourceFile>, Box<Finding>> {
    fence::forbid("a URL would be downloaded")?;
    let download = Download { url, most_mib: file::LARGEST_MIB, patience: DOWNLOAD_PATIENCE };
    let name = download.shown();
    if !url.starts_with("https://") {
        return Err(file::unreadable(&name, "could be changed by anyone on the way", "use an https URL").into());
    }
    match download.fetch(|_, _| {}).await {
        Ok(bytes) => SourceFile::read(&name, bytes.as_slice()),
        Err(why) => Err(file::unreadable(&name, &format!("cannot be downloaded: {why}"), "check the URL").into()),
    }
}
