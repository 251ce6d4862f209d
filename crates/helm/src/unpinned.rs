//! The inputs of a release that a fleet cannot copy. A target is refused if one has changed since it was checked.

use std::path::PathBuf;

use ashore_report::{Failure, Reporter};

use crate::{Entry, Release, Renderer, fingerprint::Fingerprint, pins};

pub struct UnpinnedInput {
    release: Release,
    kind: Kind,
    checked: Fingerprint,
}

enum Kind {
    /// helmfile reads them from its file when it runs them.
    Hooks,
    /// A program, which may need the files beside it.
    PostRenderer(PathBuf),
    /// Those of a release that is patched, or that comes from a saved plan and so has no pins.
    Sources,
}

impl Release {
    /// Has its pins read its chart and its values now, and returns the inputs that they cannot hold.
    pub async fn pin(&self, reporter: &Reporter) -> Result<Vec<UnpinnedInput>, Failure> {
        let mut inputs = Vec::from_iter(self.unpinned_hooks(reporter).await?);
        if self.is_unwanted() || matches!(self.recipe, crate::Recipe::Stored) {
            return Ok(inputs);
        }
        let renderer = Renderer::load(self, true, reporter).await?;
        let input = |kind, checked| UnpinnedInput { release: self.clone(), kind, checked };
        if !renderer.is_pinned() {
            inputs.push(input(Kind::Sources, renderer.fingerprint()));
        }
        // One that is no file is the name of a plugin.
        if let Some((path, program)) = renderer.post_renderer().and_then(|path| Some((path, std::fs::read(path).ok()?)))
        {
            inputs.push(input(Kind::PostRenderer(path.into()), Fingerprint::of(program)));
        }
        renderer.close().await.map(|()| inputs)
    }

    /// All that is still read from disk for a release that a saved plan has rendered.
    pub async fn unpinned_hooks(&self, reporter: &Reporter) -> Result<Option<UnpinnedInput>, Failure> {
        let Some(entry) = self.entry().filter(|entry| entry.has_hooks) else { return Ok(None) };
        let checked = match &entry.hooks {
            Some(hooks) => hooks.clone(),
            None => current_hooks(entry, reporter).await?,
        };
        Ok(Some(UnpinnedInput { release: self.clone(), kind: Kind::Hooks, checked }))
    }
}

async fn current_hooks(entry: &Entry, reporter: &Reporter) -> Result<Fingerprint, Failure> {
    let (releases, _) = entry.file.releases(None, &reporter.muted()).await?;
    let same = releases.iter().filter_map(Release::entry).find(|other| other.selector == entry.selector);
    Ok(same.and_then(|same| same.hooks.clone()).unwrap_or_default())
}

impl UnpinnedInput {
    pub async fn check_unchanged(&self, reporter: &Reporter) -> Result<(), Failure> {
        let (what, now) = match &self.kind {
            Kind::Hooks => {
                let Some(entry) = self.release.entry() else { return Ok(()) };
                ("the helmfile hooks", current_hooks(entry, reporter).await?)
            }
            Kind::PostRenderer(path) => {
                ("the post-renderer", std::fs::read(path).map(Fingerprint::of).unwrap_or_default())
            }
            Kind::Sources => {
                let renderer = Renderer::load(&self.release, true, reporter).await?;
                let now = renderer.fingerprint();
                renderer.close().await?;
                (pins::SOURCES, now)
            }
        };
        if now == self.checked { Ok(()) } else { Err(pins::changed(what, &self.release.name)) }
    }
}
