use std::path::PathBuf;

use ashore_report::Failure;

/// Where downloads are kept between runs.
pub fn cache_folder() -> Result<PathBuf, Failure> {
    let chosen = std::env::var_os("ASHORE_CACHE_DIR").filter(|folder| !folder.is_empty());
    chosen
        .and_then(|folder| std::path::absolute(folder).ok())
        .or_else(|| Some(dirs::cache_dir()?.join("ashore")))
        .ok_or_else(|| Failure::usage("there is no home folder to keep a cache in", "set HOME or ASHORE_CACHE_DIR"))
}
