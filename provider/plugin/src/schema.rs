//! What a block may hold, and the changes to its value that follow from that alone.

use std::collections::BTreeMap;

use crate::{Dynamic, Fields, Step, Type, Value};

/// The attributes and nested blocks of a block.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    /// In Markdown.
    pub description: String,
    /// The attributes.
    pub attributes: BTreeMap<String, Attribute>,
    /// The nested blocks.
    pub blocks: BTreeMap<String, NestedBlock>,
}

/// An attribute. A new one is optional.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "the protocol has these flags")]
pub struct Attribute {
    /// Its type.
    pub ty: Type,
    /// In Markdown.
    pub description: String,
    /// The user must set it.
    pub required: bool,
    /// The user may set it.
    pub optional: bool,
    /// The provider sets it if the user does not.
    pub computed: bool,
    /// Terraform does not print it.
    pub sensitive: bool,
    /// Terraform does not store it.
    pub write_only: bool,
    /// A change of it replaces the resource. Only for a resource's own attributes.
    pub replace: bool,
    /// Its value if the user sets none.
    pub default: Option<Value>,
}

impl Attribute {
    /// An optional attribute.
    pub fn new(ty: Type, description: &str) -> Self {
        let (optional, description, default) = (true, description.to_owned(), None);
        let [required, computed, sensitive, write_only, replace] = [false; 5];
        Self { ty, description, required, optional, computed, sensitive, write_only, replace, default }
    }

    /// The user must set it.
    pub fn required(self) -> Self {
        Self { required: true, optional: false, ..self }
    }

    /// Only the provider sets it.
    pub fn computed(self) -> Self {
        Self { computed: true, optional: false, ..self }
    }

    /// The provider sets it if the user does not.
    pub fn or_computed(self) -> Self {
        Self { computed: true, required: false, optional: true, ..self }
    }

    /// It has this value if the user sets none.
    pub fn with_default(self, default: impl Into<Value>) -> Self {
        Self { default: Some(default.into()), ..self.or_computed() }
    }

    /// Terraform does not print it.
    pub fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    /// Terraform does not store it.
    pub fn write_only(self) -> Self {
        Self { write_only: true, sensitive: true, ..self }
    }

    /// A change of it replaces the resource.
    pub fn replace(self) -> Self {
        Self { replace: true, ..self }
    }
}

/// A block within a block.
#[derive(Clone, Debug, PartialEq)]
pub struct NestedBlock {
    /// How many there may be.
    pub nesting: Nesting,
    /// What each holds.
    pub schema: Schema,
}

/// How many of a nested block there may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// None or one.
    Single,
    /// Any number, in order.
    List,
    /// Any number, each with a label.
    Map,
}

impl Schema {
    /// Adds the attributes and blocks of another schema, and puts its description first.
    pub fn extend(&mut self, other: Self) {
        self.description = format!("{}\n\n{}", other.description, self.description).trim().into();
        self.attributes.extend(other.attributes);
        self.blocks.extend(other.blocks);
    }

    /// The type of the block's value.
    pub(crate) fn ty(&self) -> Type {
        let attributes = self.attributes.iter().map(|(name, attribute)| (name.clone(), attribute.ty.clone()));
        let blocks = self.blocks.iter().map(|(name, block)| {
            let ty = block.schema.ty();
            let ty = match block.nesting {
                Nesting::Single => ty,
                Nesting::List if block.schema.has_dynamic() => Type::Dynamic,
                Nesting::List => Type::List(ty.into()),
                Nesting::Map => Type::Map(ty.into()),
            };
            (name.clone(), ty)
        });
        Type::Object(attributes.chain(blocks).collect())
    }

    /// Blocks like this one can differ in type, so Terraform sends several as a tuple with its own type.
    fn has_dynamic(&self) -> bool {
        self.attributes.values().any(|attribute| attribute.ty == Type::Dynamic)
    }

    /// The path of a write-only attribute that is set, in this block or in a single nested one.
    pub(crate) fn first_write_only(&self, value: &Value) -> Option<Vec<Step>> {
        let own = self.paths(|name, it| it.write_only && !value.field(name).is_null()).into_iter().next();
        own.map(|step| vec![step]).or_else(|| {
            self.blocks.iter().find_map(|(name, block)| {
                Some([vec![name.as_str().into()], block.schema.first_write_only(value.field(name))?].concat())
            })
        })
    }

    /// Readies a value for Terraform: write-only attributes are null, and repeated blocks are never null.
    pub(crate) fn seal(&self, value: &mut Value) {
        self.zip(value, &Value::Null, &mut |schema, fields, _| {
            for (name, _) in schema.attributes.iter().filter(|(_, attribute)| attribute.write_only) {
                fields.insert(name.clone(), Value::Null);
            }
            for (name, block) in &schema.blocks {
                match (fields.entry(name.clone()).or_default(), block.nesting) {
                    (none @ Value::Null, Nesting::List) if block.schema.has_dynamic() => {
                        *none = Value::Dynamic(Dynamic::from(&serde_json::json!([])).into());
                    }
                    (none @ Value::Null, Nesting::List) => *none = Value::List(Vec::new()),
                    (none @ Value::Null, Nesting::Map) => *none = Value::Map(Fields::new()),
                    _ => {}
                }
            }
        });
    }

    /// Calls `change` for every attribute, at any depth, with its value and its counterpart in `other`.
    pub(crate) fn each_attribute(
        &self,
        value: &mut Value,
        other: &Value,
        mut change: impl FnMut(&Attribute, &mut Value, &Value),
    ) {
        self.zip(value, other, &mut |schema, fields, other| {
            for (name, attribute) in &schema.attributes {
                change(attribute, fields.entry(name.clone()).or_default(), other.field(name));
            }
        });
    }

    /// The block's own attributes that pass the test.
    pub(crate) fn paths(&self, test: impl Fn(&str, &Attribute) -> bool) -> Vec<Step> {
        self.attributes.iter().filter(|(name, it)| test(name, it)).map(|(name, _)| name.as_str().into()).collect()
    }

    /// Visits this block and every nested one, beside the block at the same place in `other`.
    fn zip(&self, value: &mut Value, other: &Value, visit: &mut dyn FnMut(&Self, &mut Fields, &Value)) {
        let Value::Map(fields) = value else { return };
        visit(self, fields, other);
        for (name, NestedBlock { nesting, schema }) in &self.blocks {
            match (nesting, fields.get_mut(name), other.field(name)) {
                (Nesting::Single, Some(block), other) => schema.zip(block, other, visit),
                (Nesting::List, Some(Value::List(blocks)), other) => {
                    let others = if let Value::List(others) = other { others.as_slice() } else { &[] };
                    for (position, block) in blocks.iter_mut().enumerate() {
                        schema.zip(block, others.get(position).unwrap_or(&Value::Null), visit);
                    }
                }
                (Nesting::Map, Some(Value::Map(blocks)), other) => {
                    for (label, block) in blocks {
                        schema.zip(block, other.field(label), visit);
                    }
                }
                _ => {}
            }
        }
    }
}
