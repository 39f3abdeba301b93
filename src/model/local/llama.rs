//! The Llama forward pass, on quantised weights under their Hugging Face names.

use std::{fs::File, io::BufReader, path::Path};

use candle_core::{
    D, DType, Device, Module, Result, Tensor,
    quantized::{QMatMul, gguf_file},
};
use candle_nn::{RmsNorm, kv_cache::KvCache, ops::softmax_last_dim, rotary_emb::rope};
use serde::Deserialize;

use super::{Failure, store};

const CPU: &Device = &Device::Cpu;
/// How many positions the cache of keys and values grows by.
const CACHE_STEP: usize = 512;

#[derive(Debug, Deserialize)]
pub(super) struct Config {
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    rms_norm_eps: f64,
    rope_theta: f32,
    pub(super) max_position_embeddings: usize,
    pub(super) vocab_size: usize,
}

impl Config {
    pub(super) fn read(folder: &Path) -> std::result::Result<Self, Failure> {
        let config: serde_json::Value = serde_json::from_slice(&std::fs::read(folder.join(store::CONFIG))?)?;
        if config["model_type"] != "llama" || !config["rope_scaling"].is_null() || config["attention_bias"] == true {
            return Err(
                "only plain Llama models such as SmolLM2 run in process; serve others with Ollama or llama-server"
                    .into(),
            );
        }
        Ok(serde_json::from_value(config)?)
    }

    fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }
}

struct Layer {
    attention_norm: RmsNorm,
    query: QMatMul,
    key: QMatMul,
    value: QMatMul,
    output: QMatMul,
    feed_norm: RmsNorm,
    gate: QMatMul,
    up: QMatMul,
    down: QMatMul,
}

pub(super) struct Llama {
    pub(super) config: Config,
    embedding: QMatMul,
    layers: Vec<Layer>,
    norm: RmsNorm,
    head: QMatMul,
}

/// The keys and values of the tokens so far, by layer.
pub(super) struct Past(Vec<KvCache>);

impl Llama {
    pub(super) fn load(folder: &Path) -> std::result::Result<Self, Failure> {
        let config = Config::read(folder)?;
        let file = File::open(folder.join(store::WEIGHTS))?;
        let content = gguf_file::Content::read(&mut BufReader::new(&file))?;
        let tensor = |name: &str| content.tensor(&mut &file, &format!("{name}.weight"), CPU);
        let matrix = |name: &str| QMatMul::from_qtensor(tensor(name)?);
        let norm = |name: &str| Result::Ok(RmsNorm::new(tensor(name)?.dequantize(CPU)?, config.rms_norm_eps));
        let layer = |index: usize| {
            let named = |name: &str| format!("model.layers.{index}.{name}");
            Ok(Layer {
                attention_norm: norm(&named("input_layernorm"))?,
                query: matrix(&named("self_attn.q_proj"))?,
                key: matrix(&named("self_attn.k_proj"))?,
                value: matrix(&named("self_attn.v_proj"))?,
                output: matrix(&named("self_attn.o_proj"))?,
                feed_norm: norm(&named("post_attention_layernorm"))?,
                gate: matrix(&named("mlp.gate_proj"))?,
                up: matrix(&named("mlp.up_proj"))?,
                down: matrix(&named("mlp.down_proj"))?,
            })
        };
        let layers = (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        let embedding = matrix("model.embed_tokens")?;
        let head =
            if content.tensor_infos.contains_key("lm_head.weight") { matrix("lm_head")? } else { embedding.clone() };
        Ok(Self { norm: norm("model.norm")?, config, embedding, layers, head })
    }

    pub(super) fn no_past(&self) -> Past {
        Past(self.layers.iter().map(|_| KvCache::new(2, CACHE_STEP)).collect())
    }

    /// The scores of the token that follows `tokens`, which are added to `past`.
    pub(super) fn forward(&self, tokens: &[u32], past: &mut Past) -> Result<Vec<f32>> {
        let (start, count) = (past.0.first().map_or(0, KvCache::current_seq_len), tokens.len());
        let size = self.config.head_size();
        let angle = |position: usize, pair: usize| {
            position as f32 / self.config.rope_theta.powf(2.0 * pair as f32 / size as f32)
        };
        let angles = (start..start + count).flat_map(|position| (0..size / 2).map(move |pair| angle(position, pair)));
        let angles = Tensor::from_iter(angles, CPU)?.reshape((count, size / 2))?;
        let unseen = |row: usize| {
            (0..start + count).map(move |column| if column > start + row { f32::NEG_INFINITY } else { 0.0 })
        };
        let mask = Tensor::from_iter((0..count).flat_map(unseen), CPU)?.reshape((count, start + count))?;
        let turn = (angles.cos()?, angles.sin()?);

        let mut state = self.embedding.embedding(&Tensor::new(tokens, CPU)?)?.to_dtype(DType::F32)?;
        for (layer, cache) in self.layers.iter().zip(&mut past.0) {
            state = (self.attend(layer, &layer.attention_norm.forward(&state)?, &turn, &mask, cache)? + state)?;
            let input = layer.feed_norm.forward(&state)?;
            state = (layer.down.forward(&(layer.gate.forward(&input)?.silu()? * layer.up.forward(&input)?)?)? + state)?;
        }
        self.head.forward(&self.norm.forward(&state.narrow(0, count - 1, 1)?)?)?.flatten_all()?.to_vec1()
    }

    fn attend(
        &self,
        layer: &Layer,
        input: &Tensor,
        (cos, sin): &(Tensor, Tensor),
        mask: &Tensor,
        cache: &mut KvCache,
    ) -> Result<Tensor> {
        let (count, size, heads) = (input.dim(0)?, self.config.head_size(), self.config.num_attention_heads);
        let groups = self.config.num_key_value_heads.unwrap_or(heads);
        let by_head =
            |matrix: &QMatMul| matrix.forward(input)?.reshape((1, count, (), size))?.transpose(1, 2)?.contiguous();
        let (keys, values) = cache.append(&rope(&by_head(&layer.key)?, cos, sin)?, &by_head(&layer.value)?)?;
        // The heads that share keys and values become rows of one product, so that those are never copied.
        let queries =
            (rope(&by_head(&layer.query)?, cos, sin)?.reshape((1, groups, (), size))? / (size as f64).sqrt())?;
        let scores = queries.matmul(&keys.t()?)?.reshape((heads, count, ()))?.broadcast_add(mask)?;
        let weights = softmax_last_dim(&scores)?.reshape((1, groups, (), scores.dim(D::Minus1)?))?;
        layer
            .output
            .forward(&weights.matmul(&values)?.reshape((heads, count, size))?.transpose(0, 1)?.reshape((count, ()))?)
    }
}
