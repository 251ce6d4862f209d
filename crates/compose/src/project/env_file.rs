//! The env files of a project and of its services. Reading one hands its secrets to the redactor.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use ashore_manifest::SourceFile;
use ashore_report::{Code, Failure, Finding, Reporter, SecretOrigin, is_secret_setting};
use ashore_system::{
    SecretFile,
    sops::{self, Format},
};
use serde_json::Value;

pub(crate) struct EnvFile {
    pub path: PathBuf,
    pub variables: Vec<Variable>,
    /// What Compose reads in the place of an encrypted file.
    decrypted: Option<SecretFile>,
}

pub(crate) struct Variable {
    pub name: String,
    pub line: usize,
    /// With its quotes, and before other variables are filled in.
    pub written: String,
    pub value: String,
    pub was_encrypted: bool,
}

impl Variable {
    pub fn is_secret(&self) -> bool {
        self.was_encrypted || is_secret_setting(&self.name, &self.value)
    }
}

impl EnvFile {
    /// The files whose variables fill in a project: those that are `given`, or else the `.env` of its folder.
    pub async fn of_project(given: &[PathBuf], folder: &Path, reporter: &Reporter) -> Result<Vec<Self>, Failure> {
        let listed = std::env::var("COMPOSE_ENV_FILES").unwrap_or_default();
        let mut paths = given.to_vec();
        if paths.is_empty() {
            paths.extend(listed.split(',').filter(|path| !path.is_empty()).map(PathBuf::from));
        }
        if paths.is_empty() && folder.join(".env").is_file() {
            paths.push(folder.join(".env"));
        }
        let mut files = Vec::new();
        for path in paths {
            files.push(Self::read(&path, reporter).await?);
        }
        Ok(files)
    }

    pub async fn read(path: &Path, reporter: &Reporter) -> Result<Self, Failure> {
        let file = SourceFile::open(path)?;
        let Some(format) = Format::of(path, &file.text) else {
            return Ok(Self::plain(path, &file.text, reporter));
        };
        let text = decrypt(path, format).await.map_err(|finding| finding.located(file.place()))?;
        let mut variables = parse(&text, reporter);
        for variable in &mut variables {
            let line = format!("{}={}", variable.name, variable.written);
            variable.was_encrypted = !file.text.lines().any(|own| own == line);
        }
        register_secrets(&variables, reporter);
        Ok(Self { path: path.into(), variables, decrypted: Some(SecretFile::new(text.as_bytes())?) })
    }

    pub fn plain(path: &Path, text: &str, reporter: &Reporter) -> Self {
        let variables = parse(text, reporter);
        register_secrets(&variables, reporter);
        Self { path: path.into(), variables, decrypted: None }
    }

    /// Stands in for an encrypted file that is not decrypted, so that Compose reads none of its ciphertext.
    pub fn empty(path: &Path) -> Result<Self, Failure> {
        Ok(Self { path: path.into(), variables: Vec::new(), decrypted: Some(SecretFile::new(b"")?) })
    }

    /// For when it is not known which of them are harmless.
    pub fn register_all(&self, reporter: &Reporter) {
        for variable in &self.variables {
            reporter.register_secret(&variable.value, SecretOrigin::Found);
        }
    }

    pub fn is_encrypted(&self) -> bool {
        self.decrypted.is_some()
    }

    pub fn path_for_compose(&self) -> &Path {
        self.decrypted.as_ref().map_or(&self.path, SecretFile::path)
    }
}

/// As Compose looks it up: in the environment, and then in the last file that has it.
pub(crate) fn lookup(name: &str, files: &[EnvFile]) -> Option<String> {
    std::env::var(name).ok().or_else(|| lookup_in_files(name, files))
}

pub(crate) fn lookup_in_files(name: &str, files: &[EnvFile]) -> Option<String> {
    let variable = files.iter().flat_map(|file| &file.variables).rfind(|variable| variable.name == name)?;
    Some(variable.value.clone())
}

async fn decrypt(path: &Path, format: Format) -> Result<String, Finding> {
    let is_a_map = matches!(format, Format::Yaml | Format::Json);
    let plain = sops::decrypt(path, format, if is_a_map { Format::Json } else { format }).await;
    let plain = plain.map_err(|error| error.finding(&format!("decrypt {}", path.display())))?;
    if !is_a_map {
        return Ok(String::from_utf8_lossy(&plain).into());
    }
    map_as_env_file(&serde_json::from_slice(&plain).unwrap_or_default()).ok_or_else(|| {
        let cause = format!("{} is used as an env file, and has a list or a map in it", path.display());
        Finding::new(Code::UnreadableSource, cause, "give each of its keys one plain value")
    })
}

/// The values are quoted so that Compose takes them literally.
fn map_as_env_file(map: &Value) -> Option<String> {
    let mut lines = String::new();
    for (name, value) in map.as_object()? {
        let text = match value {
            Value::Array(_) | Value::Object(_) => return None,
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('\n', r"\n");
        lines += &format!("{name}=\"{escaped}\"\n");
    }
    Some(lines)
}

fn register_secrets(variables: &[Variable], reporter: &Reporter) {
    for variable in variables {
        if variable.is_secret() {
            reporter.register_secret(&variable.value, SecretOrigin::Marked);
        }
        reporter.register_variable(&variable.name, &variable.value);
        // Compose's errors quote such a value as it is written, or the part of it after the `$`.
        if variable.is_secret() || variable.written.contains('$') {
            reporter.register_secret(&variable.written, SecretOrigin::ProgramInput);
        }
        if variable.is_secret() && !variable.written.trim_start_matches('"').starts_with('$') {
            for part in variable.written.split(['$', '{', '}', ':', '?']).skip(1) {
                reporter.register_secret(part, SecretOrigin::ProgramArgument);
            }
        }
    }
}

/// Compose takes more than dotenvy does, such as `NAME: value` and spaces without quotes. Those stay as they are written.
fn parse(text: &str, reporter: &Reporter) -> Vec<Variable> {
    let mut values = HashMap::new();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        match entry {
            Ok((name, value)) => {
                values.insert(name, value);
            }
            // If Compose cannot read the line either, its error quotes it.
            Err(dotenvy::Error::LineParse(line, _)) => {
                reporter.register_secret(
                    line.split_once('=').map_or(&*line, |(_, value)| value).trim(),
                    SecretOrigin::ProgramInput,
                );
            }
            Err(_) => break,
        }
    }
    let mut variables = Vec::new();
    let mut lines = text.lines().map(str::trim).zip(1..);
    while let Some((content, line)) = lines.next() {
        let Some((name, written)) = content.split_once(['=', ':']).filter(|_| !content.starts_with('#')) else {
            continue;
        };
        let name = name.trim_start_matches("export ").trim().to_owned();
        let mut written = written.trim().to_owned();
        if let Some(quote) = written.chars().next().filter(|first| matches!(first, '"' | '\''))
            && !written[1..].contains(quote)
        {
            for (more, _) in lines.by_ref() {
                written += &format!("\n{more}");
                if more.contains(quote) {
                    break;
                }
            }
        }
        let value = values.get(&name).cloned().unwrap_or_else(|| written.trim_matches(['"', '\'']).into());
        variables.push(Variable { name, line, written, value, was_encrypted: false });
    }
    variables
}
