//! The cache of models that are ready to load: a folder for each, with its settings and its quantised weights.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::BufWriter,
    path::{Path, PathBuf},
};

use candle_core::{
    Device,
    quantized::{GgmlDType, QTensor, gguf_file},
    safetensors::MmapedSafetensors,
};

use super::{Failure, Progress, Reporter, bert, hub::Hub, llama::Config, on_own_thread};

pub(super) const CONFIG: &str = "config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(super) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// Written last, so its presence means that the folder is complete.
pub(super) const WEIGHTS: &str = "quantised.gguf";
const SINGLE: &str = "model.safetensors";
const SHARDS: &str = "model.safetensors.index.json";

pub(super) enum Source<'a> {
    Folder(&'a Path),
    Hub(&'a str),
}

impl<'a> Source<'a> {
    pub(super) fn of(model: &'a str) -> Result<Self, String> {
        let is_name = |part: &str| {
            !part.starts_with('.')
                && !part.is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match model.split_once('/') {
            _ if Path::new(model).join(CONFIG).is_file() => Ok(Self::Folder(Path::new(model))),
            Some((owner, name)) if is_name(owner) && is_name(name) => Ok(Self::Hub(model)),
            _ => Err(format!(
                "`{model}` is neither a folder with a {CONFIG} nor a Hugging Face name such as OWNER/MODEL"
            )),
        }
    }

    /// A folder's model is made again when its files change.
    fn key(&self) -> Result<String, Failure> {
        match self {
            Self::Hub(name) => Ok(name.replace('/', "--")),
            Self::Folder(folder) => {
                let stamp =
                    |name| folder.join(name).metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
                let identity = format!(
                    "{:?} {:?}",
                    folder.canonicalize()?,
                    [CONFIG, TOKENIZER, TOKENIZER_CONFIG, SINGLE, SHARDS].map(stamp)
                );
                Ok(format!("folder-{:.16}", blake3::hash(identity.as_bytes()).to_hex().as_str()))
            }
        }
    }
}

/// The folder in `cache` that holds `model`, which is downloaded and quantised if this is its first use.
pub(super) async fn ensure(cache: &Path, model: &str, report: &Reporter) -> Result<PathBuf, Failure> {
    let source = Source::of(model)?;
    let target = cache.join(source.key()?);
    if target.join(WEIGHTS).exists() {
        return Ok(target);
    }
    fs::create_dir_all(&target)?;
    // Workers on one host may want the same model at the same time.
    let lock = File::create(target.join("lock"))?;
    let _lock = on_own_thread(move |_| Ok(lock.lock().map(|()| lock)?)).await?;
    if target.join(WEIGHTS).exists() {
        return Ok(target);
    }
    let (originals, hub) = match source {
        Source::Folder(folder) => (folder.to_owned(), None),
        Source::Hub(name) => (target.join("download"), Some(Hub::new(name)?)),
    };
    fs::create_dir_all(&originals)?;
    let obtain = async |file: &str, report| match &hub {
        Some(hub) => hub.fetch(file, &originals, report).await,
        None => Ok(originals.join(file).exists()),
    };
    let missing = |file: &str| format!("found no {file} for it; check the name, and set HF_TOKEN for a gated model");
    for file in [CONFIG, TOKENIZER, TOKENIZER_CONFIG] {
        obtain(file, None).await?.then_some(()).ok_or_else(|| missing(file))?;
        fs::write(target.join(file), fs::read(originals.join(file))?)?;
    }
    // Before gigabytes are spent on a model that cannot be run.
    if !bert::is_in(&target) {
        Config::read(&target)?;
    }
    let shards = if !obtain(SINGLE, Some(report)).await? && obtain(SHARDS, None).await? {
        shard_names(&originals)?
    } else {
        [SINGLE.into()].into()
    };
    for shard in &shards {
        obtain(shard, Some(report)).await?.then_some(()).ok_or_else(|| missing(shard))?;
    }
    let (shards, into, report): (Vec<_>, _, _) =
        (shards.iter().map(|shard| originals.join(shard)).collect(), target.clone(), report.clone());
    let quantised = on_own_thread(move |_| quantise(&shards, &into, &report)).await;
    if hub.is_some() {
        fs::remove_dir_all(originals)?;
    }
    quantised.map(|()| target)
}

fn shard_names(folder: &Path) -> Result<BTreeSet<String>, Failure> {
    #[derive(serde::Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let index: Index = serde_json::from_slice(&fs::read(folder.join(SHARDS))?)?;
    Ok(index
        .weight_map
        .into_values()
        .filter(|name| !name.contains(['/', '\\']) && name.ends_with(".safetensors"))
        .collect())
}

fn quantise(shards: &[PathBuf], target: &Path, report: &Reporter) -> Result<(), Failure> {
    // SAFETY: the mapping is only read, and model files are not written to while they are in use.
    #[expect(unsafe_code, reason = "mapping keeps gigabytes of weights out of memory")]
    let originals = unsafe { MmapedSafetensors::multi(shards)? };
    let sizes: BTreeMap<String, u64> =
        originals.tensors().into_iter().map(|(name, view)| (name, view.data().len() as u64)).collect();
    let (mut done, total) = (0, sizes.values().sum());
    // An encoder is small, and its vectors must be those that others get from it.
    let (mut tensors, is_exact) = (Vec::new(), bert::is_in(target));
    for (name, size) in &sizes {
        let tensor = originals.load(name, &Device::Cpu)?;
        let kind = match tensor.dims() {
            _ if is_exact => GgmlDType::F32,
            // The embedding is also the output layer, where errors choose the wrong word.
            [_, width] if width % 256 == 0 && (name.contains("embed") || name.contains("lm_head")) => GgmlDType::Q6K,
            [_, width] if width % 256 == 0 => GgmlDType::Q4K,
            [_, width] if width % 32 == 0 => GgmlDType::Q8_0,
            _ => GgmlDType::F32,
        };
        tensors.push((name.as_str(), QTensor::quantize(&tensor, kind)?));
        done += size;
        report(Progress { task: "Quantising it", done, total });
    }
    let draft = target.join("draft.gguf");
    let mut output = BufWriter::new(File::create(&draft)?);
    gguf_file::write(&mut output, &[], &tensors.iter().map(|(name, tensor)| (*name, tensor)).collect::<Vec<_>>())?;
    output.into_inner()?.sync_all()?;
    Ok(fs::rename(draft, target.join(WEIGHTS))?)
}
