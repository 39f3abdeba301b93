//! A host's configuration. A variable comes from the environment, or else from `.env`, or else from the user's file.

mod dotenv;

use std::{
    collections::BTreeMap,
    fmt, fs, io,
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use etcetera::{BaseStrategy, base_strategy::Xdg};
use indexmap::IndexMap;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::{
    budget::Price,
    message::Name,
    model::{Remote, Service},
    team::{self, ModelName, did_you_mean},
};

const MODEL: &str = "CALLBOARD_MODEL";
const TIMEOUTS: [&str; 2] = ["CALLBOARD_MODEL_TIMEOUT", "CALLBOARD_STALL_TIMEOUT"];
const NATS: [&str; 3] = ["NATS_USER", "NATS_PASSWORD", "NATS_TOKEN"];
const MAX_FILE: u64 = 4 << 20;

/// Where a variable's value is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The process's environment.
    Environment,
    /// `.env` in the current folder.
    DotEnv,
    /// The user's file.
    UserFile,
}

/// A variable that is set.
#[derive(Clone, Debug)]
pub struct Variable {
    value: SecretString,
    /// Where it is set.
    pub source: Source,
}

impl Variable {
    /// Its value, which may be a secret.
    #[must_use]
    pub fn value(&self) -> &str {
        self.value.expose_secret()
    }
}

/// A file of settings that cannot be used. It holds none of the file's values.
#[derive(Debug, thiserror::Error)]
#[error("{}: {}", .0.display(), .1)]
pub struct SettingsError(PathBuf, String);

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct UserFile {
    variables: BTreeMap<String, String>,
    providers: IndexMap<Name, Service>,
    pub(crate) prices: BTreeMap<ModelName, Price>,
    pub(crate) windows: BTreeMap<ModelName, NonZeroU32>,
    #[serde(deserialize_with = "team::lists")]
    pub(crate) fallbacks: BTreeMap<ModelName, Vec<ModelName>>,
}

/// The providers that a host knows, their keys and endpoints, and the user's own prices, windows and fallbacks.
#[derive(Clone)]
pub struct Settings {
    services: IndexMap<Name, Service>,
    variables: IndexMap<String, Variable>,
    pub(crate) file: UserFile,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("variables", &self.variables).finish_non_exhaustive()
    }
}

/// `CALLBOARD_HOME`, or else callboard's folder in one of the user's own.
pub(crate) fn own_folder(usual: fn(&Xdg) -> PathBuf) -> PathBuf {
    let chosen = std::env::var_os("CALLBOARD_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.unwrap_or_else(|| Xdg::new().map(|folders| usual(&folders)).unwrap_or_default().join("callboard"))
}

impl Settings {
    /// The environment alone.
    #[must_use]
    pub fn from_env() -> Self {
        Self::of(UserFile::default(), &BTreeMap::new())
    }

    /// The environment, `.env` in the current folder, and [the user's file](Self::user_file).
    ///
    /// # Errors
    /// When one of the files is there and cannot be read or understood.
    pub fn load() -> Result<Self, SettingsError> {
        let (path, dotenv) = (Self::user_file(), Path::new(".env"));
        let file = read(&path)?.map(|text| team::parse_settings::<UserFile>(&text)).transpose();
        let file = file.map_err(|why| SettingsError(path.clone(), why))?.flatten().unwrap_or_default();
        let names = Self::of(file.clone(), &BTreeMap::new()).names();
        if let Some(stray) = file.variables.keys().find(|name| !names.contains(name)) {
            let hint = did_you_mean(stray, names.iter().map(String::as_str));
            return Err(SettingsError(path, format!("`{stray}` is not a variable that is read from here{hint}")));
        }
        let values = dotenv::parse(&read(dotenv)?.unwrap_or_default(), &names)
            .map_err(|why| SettingsError(dotenv.into(), why))?;
        Ok(Self::of(file, &values))
    }

    /// `config.yaml`, in `CALLBOARD_HOME` or else in `~/.config/callboard`.
    #[must_use]
    pub fn user_file() -> PathBuf {
        own_folder(BaseStrategy::config_dir).join("config.yaml")
    }

    fn of(file: UserFile, dotenv: &BTreeMap<String, String>) -> Self {
        let built_in = Service::built_in().map(|(name, service)| (name.clone(), service.clone()));
        let own = file.providers.iter().map(|(name, service)| (name.clone(), service.clone().named(name)));
        let mut settings = Self { services: built_in.chain(own).collect(), variables: IndexMap::new(), file };
        for name in settings.names() {
            let places = [
                (std::env::var(&name).ok(), Source::Environment),
                (dotenv.get(&name).cloned(), Source::DotEnv),
                (settings.file.variables.get(&name).cloned(), Source::UserFile),
            ];
            let first = places.into_iter().find_map(|(value, source)| {
                let value = value.filter(|value| !value.trim().is_empty())?;
                Some(Variable { value: value.trim().into(), source })
            });
            settings.variables.extend(first.map(|variable| (name, variable)));
        }
        settings
    }

    /// The variables that are read in this way. Those that say where traces, downloads or files go are not among them,
    /// since a cloned project can bring a `.env`.
    fn names(&self) -> Vec<String> {
        let of_services = self.services.values().flat_map(|service| [&*service.key_variable, &service.url_variable]);
        [MODEL].into_iter().chain(of_services).chain(TIMEOUTS).chain(NATS).map(Into::into).collect()
    }

    /// Every variable that is set, by name.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Variable)> {
        self.variables.iter().map(|(name, variable)| (&**name, variable))
    }

    /// The value of one of them.
    #[must_use]
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(Variable::value)
    }

    /// Every service, built in or the user's, by name.
    pub fn services(&self) -> impl Iterator<Item = (&Name, &Service)> {
        self.services.iter()
    }

    /// Whether the user has set a service up: given its key or its URL, or written its row.
    #[must_use]
    pub fn has_set_up(&self, name: &str) -> bool {
        let is_set = |service: &Service| self.get(&service.key_variable).or(self.get(&service.url_variable)).is_some();
        self.file.providers.contains_key(name) || self.services.get(name).is_some_and(is_set)
    }

    /// The provider for one of the services.
    #[must_use]
    pub fn provider(&self, service: &Service) -> Remote {
        let (key, timeouts) = (self.get(&service.key_variable).map(Into::into), self.timeouts());
        let url = timeouts.clone().and_then(|_| self.url(service));
        Remote::configured(service.clone(), url, key, timeouts.unwrap_or(Remote::TIMEOUTS))
    }

    pub(crate) fn model(&self) -> Option<&str> {
        self.get(MODEL)
    }

    /// A `.env` that could name an endpoint by itself could have the user's own key, or prompts, sent anywhere.
    fn url(&self, Service { url_variable, key_variable, .. }: &Service) -> Result<Option<String>, String> {
        let source = |name: &String| self.variables.get(name).map(|variable| variable.source);
        if source(url_variable) == Some(Source::DotEnv) && source(key_variable) != Some(Source::DotEnv) {
            return Err(format!(
                ".env sets {url_variable}, which it may do only where {key_variable} comes from it too; if you trust that endpoint, export {url_variable}"
            ));
        }
        Ok(self.get(url_variable).map(Into::into))
    }

    fn timeouts(&self) -> Result<(Duration, Duration), String> {
        let seconds = |name: &str, usual| {
            let time = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|time| !time.is_zero());
            self.get(name)
                .map_or(Ok(usual), |text| time(text).ok_or(format!("{name} is `{text}`, not a number of seconds")))
        };
        Ok((seconds(TIMEOUTS[0], Remote::TIMEOUTS.0)?, seconds(TIMEOUTS[1], Remote::TIMEOUTS.1)?))
    }
}

/// A file's text, or `None` if there is no such file. `.env` is also a common name for a Python environment's folder.
fn read(path: &Path) -> Result<Option<String>, SettingsError> {
    let Some(metadata) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else { return Ok(None) };
    let bytes = if metadata.len() > MAX_FILE { Err(io::ErrorKind::FileTooLarge.into()) } else { fs::read(path) };
    let bytes = bytes.map_err(|error: io::Error| SettingsError(path.into(), error.to_string()))?;
    Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}
