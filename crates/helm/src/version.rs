use ashore_report::Failure;
use ashore_system::Program;
use tokio::sync::OnceCell;

/// That of the Helm on the PATH.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u32, pub u32);

impl Version {
    pub async fn ask() -> Result<Self, Failure> {
        static KNOWN: OnceCell<Version> = OnceCell::const_new();
        KNOWN.get_or_try_init(Self::ask_helm).await.copied()
    }

    async fn ask_helm() -> Result<Self, Failure> {
        let said = Program::new("helm")
            .args(["version", "--short"])
            .text()
            .await
            .map_err(|error| error.failure("run Helm"))?;
        let mut numbers = said.trim_start_matches('v').split('.').map(|number| number.parse().unwrap_or_default());
        Ok(Self(numbers.next().unwrap_or_default(), numbers.next().unwrap_or_default()))
    }
}
