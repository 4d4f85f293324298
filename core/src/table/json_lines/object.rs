//! One JSON object, with the exact text of each of its values.

use std::{borrow::Cow, fmt};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// An object that is nested more deeply is one text value.
const MAX_DEPTH: usize = 8;

/// The members in their input order.
#[derive(Default)]
pub struct Object<'a> {
    members: Vec<Member<'a>>,
}

struct Member<'a> {
    key: String,
    /// The key as JSON text.
    raw_key: Cow<'a, str>,
    value: Value<'a>,
}

enum Value<'a> {
    /// The JSON text of anything but an object.
    Leaf(Cow<'a, str>),
    Object(Object<'a>),
}

/// The texts after a key and after a member.
pub struct Spacing {
    pub colon: &'static str,
    pub comma: &'static str,
}

struct MemberVisitor;

impl<'a> Visitor<'a> for MemberVisitor {
    type Value = Vec<[&'a RawValue; 2]>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).map(|entry| entry.map(<[_; 2]>::from)).collect()
    }
}

pub fn encode_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a [u8]) -> serde_json::Result<Self> {
        Self::parse_at_depth(text, 1)
    }

    fn parse_at_depth(text: &'a [u8], depth: usize) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_slice(text);
        let entries = deserializer.deserialize_map(MemberVisitor)?;
        deserializer.end()?;
        let parse_member = |[key, value]: [&'a RawValue; 2]| {
            let value = match value.get() {
                text if text.starts_with('{') && depth < MAX_DEPTH => {
                    Value::Object(Self::parse_at_depth(text.as_bytes(), depth + 1)?)
                }
                text => Value::Leaf(text.into()),
            };
            Ok(Member { key: serde_json::from_str(key.get())?, raw_key: key.get().into(), value })
        };
        Ok(Self { members: entries.into_iter().map(parse_member).collect::<serde_json::Result<_>>()? })
    }

    /// Calls `visit` with the keys and the JSON text of each value that is not an object. `path` has the keys of
    /// `self`.
    pub fn visit_leaves(self, path: &mut Vec<String>, visit: &mut impl FnMut(&[String], Cow<'a, str>)) {
        for Member { key, value, .. } in self.members {
            path.push(key);
            match value {
                Value::Leaf(text) => visit(path, text),
                Value::Object(object) => object.visit_leaves(path, visit),
            }
            path.pop();
        }
    }

    /// Sets the value at `path` to the JSON `text`, or an existing one to null if there is no `text`. A value of
    /// another shape is never replaced, unless it is null.
    pub fn set_leaf(&mut self, path: &[String], text: Option<String>) {
        let [key, inner_path @ ..] = path else { return };
        let member = match self.members.iter().rposition(|member| member.key == *key) {
            Some(index) => &mut self.members[index],
            None if text.is_none() => return,
            None => {
                let (raw_key, value) = (encode_string(key).into(), Value::Leaf("null".into()));
                self.members.push_mut(Member { key: key.clone(), raw_key, value })
            }
        };
        if !inner_path.is_empty() && text.is_some() && matches!(&member.value, Value::Leaf(old) if old == "null") {
            member.value = Value::Object(Self::default());
        }
        match &mut member.value {
            Value::Object(object) => object.set_leaf(inner_path, text),
            Value::Leaf(old) if inner_path.is_empty() => *old = text.map_or("null".into(), Cow::Owned),
            Value::Leaf(_) => {}
        }
    }

    pub fn write(&self, spacing: &Spacing, text: &mut Vec<u8>) {
        text.push(b'{');
        for (index, Member { raw_key, value, .. }) in self.members.iter().enumerate() {
            let comma = if index > 0 { spacing.comma } else { "" };
            text.extend([comma, raw_key, spacing.colon].into_iter().flat_map(str::bytes));
            match value {
                Value::Leaf(leaf) => text.extend(leaf.bytes()),
                Value::Object(object) => object.write(spacing, text),
            }
        }
        text.push(b'}');
    }
}
