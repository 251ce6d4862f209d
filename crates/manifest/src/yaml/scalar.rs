use base64::{Engine, engine::general_purpose::STANDARD};
use granit_parser::{ScalarStyle, Tag};
use serde_json::Value;

/// What `!!` stands for.
pub(super) const CORE_TAGS: &str = "tag:yaml.org,2002:";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalars {
    AsKubectl,
    /// A boolean or a number only where that would be printed as it was written.
    AsWritten,
}

impl Scalars {
    pub fn keeps_text(self, text: &str, value: &Value) -> bool {
        self == Self::AsWritten
            && (value.is_boolean() || value.is_number())
            && !text.eq_ignore_ascii_case(&value.to_string())
    }
}

/// The value of a scalar, or why JSON cannot hold it.
pub(super) fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, &'static str> {
    let Some(tag) = tag else {
        return if style == ScalarStyle::Plain { plain(text) } else { Ok(text.into()) };
    };
    let fits: fn(&Value) -> bool = match tag.suffix_in_namespace(CORE_TAGS).as_deref() {
        Some("int") => |value| value.is_i64() || value.is_u64(),
        Some("float") => Value::is_number,
        Some("bool") => Value::is_boolean,
        Some("null") => Value::is_null,
        Some("binary") => {
            let bytes = STANDARD.decode(text.replace(char::is_whitespace, "")).or(Err("!!binary is not base64"))?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        _ => return Ok(text.into()),
    };
    Some(plain(text)?).filter(fits).ok_or("a value does not fit its tag")
}

/// What unquoted `text` means in YAML 1.1.
pub(super) fn plain(text: &str) -> Result<Value, &'static str> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return Err("JSON cannot hold .nan"),
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => {
            return Err("JSON cannot hold .inf");
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn number(text: &str) -> Option<Value> {
    let digits = match text.bytes().next()? {
        b'0'..=b'9' | b'+' | b'-' => text.replace('_', ""),
        b'.' => text.into(),
        _ => return None,
    };
    integer(&digits).map(Value::from).or_else(|| {
        let numeric = digits.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        digits.parse().ok().filter(|float: &f64| numeric && float.is_finite()).map(from_float)
    })
}

fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['+', '-']))?;
    i64::try_from(if text.starts_with('-') { -magnitude } else { magnitude }).ok()
}

/// kubectl sends `1.0` as `1`, so it is accepted where an integer is wanted.
pub(super) fn from_float(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 { (float as i64).into() } else { float.into() }
}
