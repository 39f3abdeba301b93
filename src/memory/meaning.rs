use serde::{Deserialize, Serialize};

/// A text's embedding, with each number kept as one byte. That moves a similarity by a few thousandths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Meaning {
    pub(super) numbers: Vec<i8>,
    pub(super) length: f32,
}

impl Meaning {
    pub(crate) fn of(vector: &[f32]) -> Self {
        let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, number| largest.max(number.abs()));
        Self::measured(vector.iter().map(|number| (number / largest * 127.0).round() as i8).collect())
    }

    fn measured(numbers: Vec<i8>) -> Self {
        Self { length: numbers.iter().map(|number| f32::from(*number).powi(2)).sum::<f32>().sqrt(), numbers }
    }

    /// The cosine similarity to another of the same model, from -1 to 1.
    #[must_use]
    pub fn similarity(&self, other: &Self) -> f32 {
        self.similarity_to(&other.numbers, other.length)
    }

    pub(super) fn similarity_to(&self, numbers: &[i8], length: f32) -> f32 {
        let product: i32 =
            numbers.iter().zip(&self.numbers).map(|(a, b)| i32::from(i16::from(*a) * i16::from(*b))).sum();
        product as f32 / (self.length * length)
    }
}

impl From<Meaning> for String {
    fn from(meaning: Meaning) -> Self {
        data_encoding::BASE64.encode(&meaning.numbers.into_iter().map(i8::cast_unsigned).collect::<Vec<_>>())
    }
}

impl TryFrom<String> for Meaning {
    type Error = data_encoding::DecodeError;

    fn try_from(base64: String) -> Result<Self, Self::Error> {
        Ok(Self::measured(data_encoding::BASE64.decode(base64.as_bytes())?.into_iter().map(u8::cast_signed).collect()))
    }
}
