//! Keeps SOPS ciphertext out of containers: Compose gets the plain text of env files, secrets and configs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use ashore_manifest::SourceFile;
use ashore_report::{Code, Failure, FieldPath, Finding, Reporter, SecretOrigin};
use ashore_syntax::Json;
use ashore_system::sops::{self, CIPHERTEXT, Format};
use serde_json::{Value, json};

use crate::project::{
    Project,
    env_file::EnvFile,
    parse,
    secrets::{read_start, texts_in},
    service::unescaped,
};

/// In the definition of a secret or a config, the encrypted file that its variable is filled from.
pub(crate) const ENCRYPTED_FILE: &str = "x-ashore-sops";
const GRANT_LISTS: [&str; 2] = ["secrets", "configs"];
/// Linux allows 128 KiB for one variable, with its name.
const LARGEST_GRANT_KIB: usize = 120;

fn encryption_of(path: &Path) -> Option<Format> {
    Format::of(path, &read_start(path)?)
}

fn services(config: &Value) -> impl Iterator<Item = (&String, &Value)> {
    config["services"].as_object().into_iter().flatten()
}

fn path_of(entry: &Value) -> PathBuf {
    unescaped(entry.as_str().unwrap_or(entry["path"].text())).into()
}

impl Project {
    /// Points the services at decrypted copies of their env files. False if none is encrypted.
    pub(crate) async fn decrypt_service_env_files(&mut self, reporter: &Reporter) -> Result<bool, Failure> {
        let list = |every_profile, flag: &'static str| {
            let compose = self.compose_as_written().flag_if(every_profile, "--profile=*");
            async move { super::config_command(compose).args([flag]).text().await.map(|text| parse(&text)) }
        };
        let (all, active) = match tokio::join!(list(true, "--no-env-resolution"), list(false, "--no-env-resolution")) {
            (Ok(all), Ok(active)) => (all, active),
            // Compose 2 leaves env files unread only where it also leaves variables and profiles alone.
            _ => match list(true, "--no-interpolate").await {
                Ok(all) => (all.clone(), all),
                // What is wrong with the project is told by the run that resolves it.
                Err(_) => return Ok(false),
            },
        };
        let needed: BTreeSet<_> =
            services(&active).flat_map(|(_, service)| service["env_file"].items()).map(path_of).collect();
        let mut decrypted = BTreeMap::new();
        for path in services(&all).flat_map(|(_, service)| service["env_file"].items()).map(path_of) {
            if decrypted.contains_key(&path) || encryption_of(&path).is_none() {
                continue;
            }
            // The key for another profile's file need not be on this machine.
            let file =
                if needed.contains(&path) { EnvFile::read(&path, reporter).await? } else { EnvFile::empty(&path)? };
            decrypted.insert(path, file);
        }
        for (name, service) in services(&all) {
            let mut entries = service["env_file"].items().to_vec();
            for entry in &mut entries {
                if let Some(file) = decrypted.get(&path_of(entry)) {
                    let mut fields = entry.as_object().cloned().unwrap_or_default();
                    fields.insert("path".into(), file.path_for_compose().to_string_lossy().into());
                    *entry = fields.into();
                }
            }
            if entries != service["env_file"].items() {
                let (name, entries) = (json!(name), json!(entries));
                self.overlays.push(format!("{{services: {{{name}: {{env_file: !override {entries}}}}}}}"));
            }
        }
        let has_decrypted = !decrypted.is_empty();
        self.service_env_files.extend(decrypted.into_values());
        Ok(has_decrypted)
    }

    /// Makes each encrypted secret and config come from a variable. Compose copies such a one into the container,
    /// where it would mount a file, so the plain text needs no file on the host.
    pub(crate) fn take_encrypted_grants_from_variables(&mut self) -> Result<(), Failure> {
        for list in GRANT_LISTS {
            let definitions = self.config[list].as_object().cloned().unwrap_or_default();
            for (number, (name, definition)) in definitions.into_iter().enumerate() {
                let path = unescaped(definition["file"].text());
                let has_it = |service: &Value| service[list].items().iter().any(|own| own["source"] == name);
                let users: Vec<_> = services(&self.config).filter(|(_, service)| has_it(service)).collect();
                if users.is_empty() || encryption_of(path.as_ref()).is_none() {
                    continue;
                }
                if let Some((service, _)) = users.iter().find(|(_, service)| service["read_only"] == true) {
                    let cause = format!("{path} is encrypted, and Compose cannot copy it into the read-only {service}");
                    let fix = "remove read_only, or give the values in an encrypted env_file";
                    let finding = Finding::new(Code::InvalidManifest, cause, fix);
                    return Err(Failure::bad_input(vec![self.locate(finding, service, &["read_only"])]));
                }
                let mut fields = definition.as_object().cloned().unwrap_or_default();
                fields.remove("file");
                fields.insert(ENCRYPTED_FILE.into(), definition["file"].clone());
                fields.insert("environment".into(), format!("SOPS_DECRYPTED_{}_{number}", list.to_uppercase()).into());
                let replaced = Value::from(fields);
                self.overlays.push(format!("{{{list}: {{{}: !override {replaced}}}}}", json!(name)));
                self.config[list][&name] = replaced;
            }
        }
        Ok(())
    }

    /// Fills the variables of the encrypted secrets and configs.
    pub(crate) async fn decrypt_grants(&mut self, reporter: &Reporter) -> Result<(), Failure> {
        let definitions = GRANT_LISTS.iter().filter_map(|list| self.config[list].as_object()).flatten();
        for (_, definition) in definitions {
            if let Some(path) = definition[ENCRYPTED_FILE].as_str() {
                let text = decrypt_grant(unescaped(path).as_ref()).await?;
                reporter.register_secret(text.trim(), SecretOrigin::Marked);
                self.decrypted_grants.insert(definition["environment"].text().into(), text);
            }
        }
        Ok(())
    }

    /// The same for a revision or a saved plan, which has all other values in it. Without the key, or without the
    /// files, it can still be looked at: only a service that has to be started with such a secret is refused.
    pub(crate) async fn read_variables_of_grants(&mut self, reporter: &Reporter) -> Result<(), Failure> {
        let folder = PathBuf::from(self.directory());
        let mut definitions = GRANT_LISTS.iter().filter_map(|list| self.config[list].as_object()).flatten();
        let needs_variables =
            definitions.any(|(_, own)| own["environment"].is_string() && own[ENCRYPTED_FILE].is_null());
        let note = |failure: Failure| {
            for finding in failure.findings {
                reporter.note(finding.cause);
            }
        };
        if encryption_of(&folder.join(".env")).is_none() {
            self.env_files = EnvFile::of_project(&[], &folder, reporter).await?;
        } else {
            self.env_files = vec![EnvFile::empty(&folder.join(".env"))?];
            if needs_variables {
                match EnvFile::of_project(&[], &folder, reporter).await {
                    Ok(files) => self.env_files = files,
                    Err(failure) => note(failure),
                }
            }
        }
        if let Err(failure) = self.decrypt_grants(reporter).await {
            note(failure);
        }
        Ok(())
    }

    /// For what has got in by another way. Ciphertext that a Compose file itself has is meant to be there.
    pub(crate) fn refuse_ciphertext(&self, files: &[Arc<SourceFile>]) -> Result<(), Failure> {
        let is_from_elsewhere = |text: &String| {
            let mut values = text.split(CIPHERTEXT).skip(1).filter_map(|rest| rest.split(']').next());
            values.any(|value| !files.iter().any(|file| file.text.contains(value)))
        };
        for (name, service) in services(&self.config) {
            let mut fields = service.as_object().into_iter().flatten();
            if let Some((key, _)) = fields.find(|(_, value)| texts_in(value).iter().any(is_from_elsewhere)) {
                let cause = format!("{name} would get SOPS ciphertext in its {key}");
                let fix = "give the whole encrypted file, with its sops lines, as --env-file or as the service's \
                           env_file; before Compose 5, the path of the latter may have no variable";
                let source = self.place(&FieldPath::default().keys(&["services", name, key]), false);
                let finding = Finding { source, ..Finding::new(Code::InvalidManifest, cause, fix) };
                return Err(Failure::bad_input(vec![finding.on(&self.key(name))]));
            }
        }
        Ok(())
    }
}

async fn decrypt_grant(path: &Path) -> Result<String, Failure> {
    let file = SourceFile::open(path)?;
    let Some(format) = Format::of(path, &file.text) else { return Ok(file.text.clone()) };
    let plain = sops::decrypt(path, format, format).await;
    let plain = plain.map_err(|error| error.finding(&format!("decrypt {}", file.name)).located(file.place()))?;
    match String::from_utf8(plain) {
        Ok(text) if text.len() <= LARGEST_GRANT_KIB << 10 && !text.contains('\0') => Ok(text),
        _ => {
            let cause = format!("{} decrypts to something other than text of up to {LARGEST_GRANT_KIB} KiB", file.name);
            let fix = "decrypt it before the deploy, and name that file: Compose cannot be handed it otherwise";
            Err(Failure::bad_input(vec![Finding::new(Code::UnreadableSource, cause, fix).located(file.place())]))
        }
    }
}
