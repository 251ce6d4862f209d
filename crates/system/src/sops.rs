//! Runs `sops` on a file of any of its formats.

use std::path::Path;

use crate::{Program, ProgramError};

/// How an encrypted value begins.
pub const CIPHERTEXT: &str = "ENC[AES256_GCM,data:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Dotenv,
    Yaml,
    Json,
    Ini,
    /// The whole file as one value, which is what sops makes of an extension that it does not know.
    Binary,
}

impl Format {
    /// `None` if the file is not encrypted. It goes by the content, since files such as `.env.enc` are often renamed.
    pub fn of(path: &Path, text: &str) -> Option<Self> {
        let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        if !text.contains(CIPHERTEXT) {
            return None;
        }
        if has_line("sops_mac=") {
            return Some(Self::Dotenv);
        }
        if has_line("sops:") {
            return Some(Self::Yaml);
        }
        if has_line("[sops]") {
            return Some(Self::Ini);
        }
        let json: serde_json::Value = serde_json::from_str(text).ok()?;
        let fields = json.as_object().filter(|_| json["sops"]["mac"].is_string())?;
        let is_one_value = fields.len() == 2 && json["data"].is_string();
        if is_one_value && path.extension().is_none_or(|extension| extension != "json") {
            Some(Self::Binary)
        } else {
            Some(Self::Json)
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Dotenv => "dotenv",
            Self::Yaml => "yaml",
            Self::Json => "json",
            Self::Ini => "ini",
            Self::Binary => "binary",
        }
    }
}

pub async fn decrypt(path: &Path, input: Format, output: Format) -> Result<Vec<u8>, ProgramError> {
    let sops = Program::new("sops").args(["--decrypt", "--input-type", input.name(), "--output-type", output.name()]);
    // A relative path might begin with a dash.
    sops.args([Path::new(".").join(path)]).output().await
}
