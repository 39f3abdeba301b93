use std::collections::BTreeMap;

/// Stands for `$` while the parser runs. It would otherwise expand `${OPENAI_API_KEY}` from the environment, which
/// would let a `.env` pass the user's key off as its own.
const DOLLAR: &str = "\u{e000}";

/// The values of `names` in a `.env` file. Its other lines are other programs' business, however they are written.
pub(super) fn parse(text: &str, names: &[String]) -> Result<BTreeMap<String, String>, String> {
    let mut values = BTreeMap::new();
    for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        let name = line.trim_start().trim_start_matches("export ").split('=').next().unwrap_or_default().trim();
        if line.contains('=') && names.iter().any(|known| known == name) {
            let parsed =
                dotenvy::from_read_iter(line.trim_end().replace('$', DOLLAR).as_bytes()).next().and_then(Result::ok);
            let (_, value) = parsed
                .ok_or(format!("line {number}: the value of {name} has an open quote, or a space outside quotes"))?;
            values.insert(name.into(), value.replace(DOLLAR, "$"));
        }
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them_and_never_expanded() {
        let text = "# keys\r\nOTHER=it's odd\r\nexport A = 'one two' # note\r\nB=\"${PATH}\"\r\nC=\r\nD = k \r\n";
        for end in ["\r\n", "\n", "\r"] {
            let values = parse(&text.replace("\r\n", end), &["A", "B", "C", "D"].map(String::from)).unwrap();
            assert_eq!(values.into_values().collect::<Vec<_>>(), ["one two", "${PATH}", "", "k"]);
        }
        assert!(!parse("A=\"sk-secret", &["A".into()]).unwrap_err().contains("secret"));
    }
}
