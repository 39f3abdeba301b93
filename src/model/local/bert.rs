//! Sentence embeddings from a BERT encoder, as sentence-transformers makes them: the mean of its last layer.

use std::{fs::File, io::BufReader, path::Path};

use candle_core::{Device, Module, Result, Tensor, quantized::gguf_file};
use candle_nn::{LayerNorm, Linear, ops::softmax_last_dim};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use super::{Failure, store};

/// The length that such models are trained on. A longer text is embedded in parts of this length.
const PART: usize = 256;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f64,
}

impl Config {
    fn read(folder: &Path) -> std::result::Result<Self, Failure> {
        Ok(serde_json::from_slice(&std::fs::read(folder.join(store::CONFIG))?)?)
    }
}

pub(super) fn is_in(folder: &Path) -> bool {
    Config::read(folder).is_ok_and(|config| config.model_type == "bert")
}

struct Layer {
    /// Query, key and value.
    attention: [Linear; 3],
    attended: (Linear, LayerNorm),
    widen: Linear,
    narrow: (Linear, LayerNorm),
}

pub(super) struct Encoder {
    tokenizer: Tokenizer,
    words: Tensor,
    /// With the embedding of the first segment added.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
}

impl Encoder {
    pub(super) fn load(folder: &Path) -> std::result::Result<Self, Failure> {
        let (config, file) = (Config::read(folder)?, File::open(folder.join(store::WEIGHTS))?);
        let content = gguf_file::Content::read(&mut BufReader::new(&file))?;
        let tensor = |name: &str| content.tensor(&mut &file, name, &Device::Cpu)?.dequantize(&Device::Cpu);
        let pair = |name: &str| Result::Ok((tensor(&format!("{name}.weight"))?, tensor(&format!("{name}.bias"))?));
        let linear = |name: &str| pair(name).map(|(weight, bias)| Linear::new(weight, Some(bias)));
        let norm = |name: &str| {
            pair(&format!("{name}.LayerNorm")).map(|(weight, bias)| LayerNorm::new(weight, bias, config.layer_norm_eps))
        };
        let output = |name: &str| Result::Ok((linear(&format!("{name}.dense"))?, norm(name)?));
        let layer = |number| {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            let [query, key, value] =
                ["query", "key", "value"].map(|part| linear(&name(&format!("attention.self.{part}"))));
            Result::Ok(Layer {
                attention: [query?, key?, value?],
                attended: output(&name("attention.output"))?,
                widen: linear(&name("intermediate.dense"))?,
                narrow: output(&name("output"))?,
            })
        };
        let mut tokenizer = Tokenizer::from_file(folder.join(store::TOKENIZER))?;
        tokenizer
            .with_padding(None)
            .with_truncation(Some(TruncationParams { max_length: PART, ..TruncationParams::default() }))?;
        let segment = tensor("embeddings.token_type_embeddings.weight")?.narrow(0, 0, 1)?;
        Ok(Self {
            tokenizer,
            words: tensor("embeddings.word_embeddings.weight")?,
            positions: tensor("embeddings.position_embeddings.weight")?.broadcast_add(&segment)?,
            norm: norm("embeddings")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            heads: config.num_attention_heads,
        })
    }

    /// The embedding, and the number of tokens.
    pub(super) fn embed(&self, text: &str) -> std::result::Result<(Vec<f32>, usize), Failure> {
        let first = self.tokenizer.encode(text, true)?;
        let parts = [&first].into_iter().chain(first.get_overflowing()).map(|part| self.forward(part.get_ids()));
        let states = Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
        Ok((states.mean(0)?.to_vec1()?, states.dim(0)?))
    }

    fn forward(&self, tokens: &[u32]) -> Result<Tensor> {
        let (length, words) = (tokens.len(), self.words.index_select(&Tensor::new(tokens, &Device::Cpu)?, 0)?);
        let mut state = self.norm.forward(&(words + self.positions.narrow(0, 0, length)?)?)?;
        let added = |(dense, norm): &(Linear, LayerNorm), change: &Tensor, state: &Tensor| {
            norm.forward(&(dense.forward(change)? + state)?)
        };
        for layer in &self.layers {
            let by_head = |linear: &Linear| {
                linear.forward(&state)?.reshape((length, self.heads, ()))?.transpose(0, 1)?.contiguous()
            };
            let [query, key, value] = layer.attention.each_ref().map(by_head);
            let (query, key) = (query?, key?);
            let weights = softmax_last_dim(&(query.matmul(&key.t()?)? / (query.dim(2)? as f64).sqrt())?)?;
            state = added(&layer.attended, &weights.matmul(&value?)?.transpose(0, 1)?.reshape((length, ()))?, &state)?;
            state = added(&layer.narrow, &layer.widen.forward(&state)?.gelu_erf()?, &state)?;
        }
        Ok(state)
    }
}
