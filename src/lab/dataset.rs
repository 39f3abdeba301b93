//! Reading rows from JSON Lines or CSV, as people save them.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use crate::did_you_mean;

const MOST_BYTES: usize = 256 << 20;
const MOST_ROWS: usize = 100_000;

/// One case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// Where it begins in its file, which tells it from the others.
    pub line: u64,
    /// All that the team is given.
    pub input: String,
    /// The right answer, for the scorers that need one.
    pub expected: Option<String>,
    /// All its columns, for a command to read.
    pub fields: Map<String, Value>,
}

/// Which columns hold what, in any letter case.
#[derive(Clone, Copy, Debug)]
pub struct Columns<'a> {
    /// The input. The default is whichever there is of `input`, `question` and `prompt`.
    pub input: Option<&'a str>,
    /// The right answer. The default is whichever there is, if any, of `expected` and `answer`.
    pub expected: Option<&'a str>,
}

/// The rows of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dataset {
    /// In order, without the blank ones.
    pub rows: Vec<Row>,
    /// Whether it is a table whose cells no comma parts, so that one in a number could be a decimal mark.
    pub may_have_decimal_commas: bool,
}

type Record = (u64, Map<String, Value>);

fn is_named(column: &str, name: &str) -> bool {
    column.trim().to_lowercase() == name.trim().to_lowercase()
}

impl Dataset {
    /// Reads JSON Lines or a table, which is gzipped if its name ends in `.gz`.
    ///
    /// # Errors
    /// With the line and the cause.
    pub fn read(path: &Path, columns: Columns<'_>) -> Result<Self, String> {
        let (file, mut bytes) = (File::open(path).map_err(|error| error.to_string())?, Vec::new());
        let is_packed = path.extension().is_some_and(|extension| extension == "gz");
        let reader: Box<dyn Read> =
            if is_packed { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
        reader.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        Self::parse(&bytes, columns)
    }

    /// The same for a file's bytes.
    ///
    /// # Errors
    /// With the line and the cause.
    pub fn parse(bytes: &[u8], columns: Columns<'_>) -> Result<Self, String> {
        if bytes.len() > MOST_BYTES {
            return Err(format!("it is larger than {} MiB", MOST_BYTES >> 20));
        }
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
        if let Some(index) = text.lines().position(|line| is_garbled && line.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(format!("line {} is not UTF-8; save the file as UTF-8", index + 1));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let inputs = columns.input.map_or(vec!["input", "question", "prompt"], |name| vec![name]);
        let delimiter = (!text.trim_start().starts_with(['{', '['])).then(|| delimiter(&text, &inputs));
        let records = delimiter.map_or_else(|| objects(&text), |delimiter| table(&text, delimiter, &inputs))?;
        let (line, first) = records.first().ok_or("it has no rows")?;
        if records.len() > MOST_ROWS {
            return Err(format!("it has more than {MOST_ROWS} rows"));
        }
        let find = |flag: &str, names: &[&str]| match first
            .keys()
            .filter(|key| names.iter().any(|name| is_named(key, name)))
            .collect::<Vec<_>>()[..]
        {
            [] => Ok(None),
            [one] => Ok(Some(one.clone())),
            [one, other, ..] => Err(format!("both `{one}` and `{other}` could be the column for {flag}")),
        };
        let missing = |flag: &str, name: &str| {
            let (hint, all) = (
                did_you_mean(name, first.keys().map(String::as_str)),
                first.keys().take(12).map(String::as_str).collect::<Vec<_>>(),
            );
            format!("line {line} has no column `{name}` for {flag}, only {all:?}{hint}")
        };
        let input = find("--input", &inputs)?.ok_or_else(|| missing("--input", inputs[0]))?;
        let expected = match columns.expected {
            Some(name) => Some(find("--expected", &[name])?.ok_or_else(|| missing("--expected", name))?),
            None => find("--expected", &["expected", "answer"])?,
        };
        let row = |(line, fields): Record| {
            let cell = |column: &str| {
                let value = fields
                    .iter()
                    .find(|(key, _)| is_named(key, column))
                    .map(|(_, value)| value)
                    .filter(|value| !value.is_null())?;
                Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
                    .filter(|text| !text.trim().is_empty())
            };
            let input = cell(&input).ok_or_else(|| format!("line {line} has nothing in `{input}`"))?;
            Ok(Row { line, input, expected: expected.as_deref().and_then(cell), fields })
        };
        Ok(Self {
            rows: records.into_iter().map(row).collect::<Result<_, String>>()?,
            may_have_decimal_commas: delimiter.is_some_and(|delimiter| delimiter != b','),
        })
    }
}

fn objects(text: &str) -> Result<Vec<Record>, String> {
    let (mut values, mut records) = (serde_json::Deserializer::from_str(text).into_iter::<Value>(), Vec::new());
    let (mut line, mut counted) = (1, 0);
    while records.len() <= MOST_ROWS {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        (line, counted) = (line + text[counted..start].matches('\n').count() as u64, start);
        match values.next().transpose().map_err(|error| format!("line {line} is not JSON: {error}"))? {
            Some(Value::Object(mut fields)) => {
                // A number keeps its digits, as it does in a table.
                let written: HashMap<String, &RawValue> =
                    serde_json::from_str(&text[start..values.byte_offset()]).unwrap_or_default();
                for (name, value) in fields.iter_mut().filter(|(_, value)| value.is_f64()) {
                    written
                        .get(name)
                        .filter(|digits| *digits.get() != *value.to_string())
                        .inspect(|digits| *value = digits.get().into());
                }
                records.push((line, fields));
            }
            Some(_) => {
                return Err(format!("line {line} is not a JSON object; each row is one, with no list around them"));
            }
            None => break,
        }
    }
    Ok(records)
}

fn cells(text: &str, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().flatten().filter(|record| record.iter().any(|cell| !cell.trim().is_empty()))
}

/// The one that gives a header with the input's column, or else the most columns.
fn delimiter(text: &str, inputs: &[&str]) -> u8 {
    let fit = |delimiter: &u8| {
        let header = cells(text, *delimiter).next().unwrap_or_default();
        (header.iter().any(|column| inputs.iter().any(|name| is_named(column, name))), header.len())
    };
    [b'|', b'\t', b';', b','].into_iter().max_by_key(fit).unwrap_or(b',')
}

fn table(text: &str, delimiter: u8, inputs: &[&str]) -> Result<Vec<Record>, String> {
    // The reader makes what it can of a stray quote, which may be one cell of several rows.
    let (mark, cell) = (
        format!(r"\x{delimiter:02x}"),
        format!(r#"(?:"(?:[^"]|"")*" *|[^"\x{delimiter:02x}\n][^\x{delimiter:02x}\n]*|)"#),
    );
    let well_quoted = regex::Regex::new(&format!(r"\A{cell}(?:{mark}{cell})*(?:\n|\z)")).expect("it is a pattern");
    let (mut rows, mut records) = (cells(text, delimiter).take(MOST_ROWS + 2), Vec::new());
    let header: Vec<String> = rows.next().iter().flatten().map(|name| name.trim().into()).collect();
    if let Some((_, twin)) =
        header.iter().enumerate().find(|(place, name)| !name.is_empty() && header[..*place].contains(name))
    {
        return Err(format!("its header has `{twin}` twice"));
    }
    if !header.is_empty() && !header.iter().any(|column| inputs.iter().any(|name| is_named(column, name))) {
        let hint = did_you_mean(inputs[0], header.iter().map(String::as_str));
        return Err(format!(
            "its first line is no header with a column `{}` for --input: it has {:?}{hint}",
            inputs[0],
            &header[..header.len().min(12)]
        ));
    }
    for row in rows {
        let place = row.position().cloned().unwrap_or_else(csv::Position::new);
        let blank = text[place.byte() as usize..].bytes().take_while(|byte| *byte == b'\n').count();
        let line = place.line() + blank as u64;
        if !well_quoted.is_match(&text[place.byte() as usize + blank..]) {
            return Err(format!(
                "line {line} has a quote that is not closed where its cell ends; put such a cell in quotes, and double those within it"
            ));
        } else if row.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            let mark = char::from(delimiter);
            return Err(format!(
                "line {line} has more cells than the header {header:?}; put quotes around one that holds {mark:?}"
            ));
        }
        let named = header.iter().zip(&row).filter(|(name, _)| !name.is_empty());
        records.push((line, named.map(|(name, cell)| (name.clone(), cell.trim_matches(' ').into())).collect()));
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<(String, Option<String>)>, String> {
        let rows = Dataset::parse(bytes, Columns { input: Some("q"), expected: Some("a") })?.rows;
        Ok(rows.into_iter().map(|row| (row.input, row.expected)).collect())
    }

    #[test]
    fn a_file_as_people_save_it_gives_the_same_rows() {
        let clean = "q,a\n\"One, two;\nthree?\",4\nÉ?,5\n";
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = read(clean.as_bytes()).unwrap();
        assert_eq!(expected, [("One, two;\nthree?".into(), Some("4".into())), ("É?".into(), Some("5".into()))]);
        assert_eq!(read(br#"{"q": 1.10, "a": 1e3}"#).unwrap(), [("1.10".into(), Some("1e3".into()))]);
        for saved in [
            "\u{feff}Q,A\r\n\"One, two;\r\nthree?\",4\r\n\r\n,\r\nÉ?,5".as_bytes(),
            "\n q ; A ;\n\"One, two;\nthree?\";4;\n;;\nÉ?; 5;\n".as_bytes(),
            "a\tq\r4\t\"One, two;\rthree?\"\r5\tÉ?\r".as_bytes(),
            "\u{feff}{\"Q\": \"One, two;\\nthree?\", \"a\": 4}\r\n\r\n{\"q\": \"É?\", \"A\": \"5\"}".as_bytes(),
            &utf16,
        ] {
            assert_eq!(read(saved).unwrap(), expected, "{}", String::from_utf8_lossy(saved));
        }
    }

    #[test]
    fn what_cannot_be_read_is_named_with_its_line() {
        for (saved, said) in [
            (&b"q,a\nx,1\n\ny,\"2\nz,3\n"[..], "line 4 has a quote"),
            (b"q\ta\n\"Who\t1\nx\t2\nthe 5\" disk\t3\n", "line 2 has a quote"),
            (b"Results\nq,a\nx,1\n", "first line is no header"),
            (b"q,a\nx,1\ny, and z,2\n", "line 3 has more cells"),
            (b"q,a\nx,1\n,2\n", "line 3 has nothing in `q`"),
            (b"q,a\n\xe9,1\n", "line 2 is not UTF-8"),
            (b"q,Q,a\nx,y,1\n", "both `q` and `Q`"),
            (b"{\"q\":1,\"a\":1}\n\n{\"q\":\n", "line 3 is not JSON"),
            (b"qq,a\nx,1\n", "a column `q`"),
            (b"q,a\n", "no rows"),
            (b"", "no rows"),
        ] {
            assert!(read(saved).unwrap_err().contains(said), "{said}: {:?}", read(saved));
        }
    }
}
