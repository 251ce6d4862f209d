use std::{env, path::PathBuf, time::Duration};

use ashore_report::{Code, Failure};
use ashore_system::{Download, write_executable};
use ring::digest::{SHA512, digest};

use crate::{
    Cache,
    cache::{PROGRAM, platform},
    version::Version,
};

const MIRROR: &str = "https://dl.k8s.io";
const PATIENCE: Duration = Duration::from_secs(600);
const LARGEST_MIB: u64 = 256;

pub(crate) async fn install(
    cache: &Cache,
    version: Version,
    progress: &dyn Fn(&str, u64, Option<u64>),
) -> Result<PathBuf, Failure> {
    let Version { major, minor, .. } = version;
    let by_hand = format!("put kubectl {major}.{minor}, or one minor version from it, on the PATH");
    if env::var_os("ASHORE_OFFLINE").is_some_and(|value| !value.is_empty() && value != "0") {
        let cause = format!("no kubectl here suits {version}, and ASHORE_OFFLINE forbids a download");
        return Err(Failure::new(Code::DownloadFailed, cause, by_hand));
    }
    let mirror =
        env::var("ASHORE_KUBECTL_MIRROR").ok().filter(|mirror| !mirror.is_empty()).unwrap_or_else(|| MIRROR.into());
    let (system, arch) = platform();
    let url = format!("{}/release/{version}/bin/{system}/{arch}/{PROGRAM}", mirror.trim_end_matches('/'));
    let (program, checksum) =
        (Download { url: &url, most_mib: LARGEST_MIB, patience: PATIENCE }, format!("{url}.sha512"));
    let fail = |problem: String| {
        Failure::new(
            Code::DownloadFailed,
            format!("{} {problem}", program.shown()),
            format!("try again, set ASHORE_KUBECTL_MIRROR, or {by_hand}"),
        )
    };
    let checksum = Download { url: &checksum, most_mib: 1, patience: PATIENCE / 10 }.fetch(|_, _| {}).await;
    let checksum = checksum.map_err(|why| fail(format!("has no checksum available: {why}")))?;
    let what = format!("kubectl {version}");
    let bytes = program
        .fetch(|done, total| progress(&what, done, total))
        .await
        .map_err(|why| fail(format!("cannot be downloaded: {why}")))?;
    let found = hex::encode(digest(&SHA512, &bytes));
    if !String::from_utf8_lossy(&checksum)
        .split_whitespace()
        .next()
        .is_some_and(|wanted| wanted.eq_ignore_ascii_case(&found))
    {
        return Err(fail("does not match its SHA-512 checksum, and was not installed".into()));
    }
    let folder = cache.folder().join(version.to_string());
    std::fs::create_dir_all(&folder).map_err(|error| {
        Failure::usage(format!("{} cannot be made: {error}", folder.display()), "set ASHORE_CACHE_DIR")
    })?;
    let path = folder.join(PROGRAM);
    // Windows will not replace the program that another run has just installed and started.
    write_executable(&path, &bytes).or_else(|failure| if path.is_file() { Ok(()) } else { Err(failure) })?;
    cache.mark_used(&path);
    cache.evict(&path);
    Ok(path)
}
