//! Typed values that host functions hand to scripts. Unlike on a map, a mistyped field on one is always an error.

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::Arc;

use rhai::{Array, Dynamic, Map};
use serde_json::Value;

use super::{Any, Bytes};

/// A Rust type that scripts hold, such as a host. It should be cheap to clone.
pub trait Object: Clone + Send + Sync + 'static {
    /// What scripts and messages call the type.
    const NAME: &'static str;
}

/// What a host function or a field can give to a script.
pub trait Returned {
    /// The script's form of it.
    fn into_script(self) -> Dynamic;

    /// What the check before a run may assume of that form, unless it is `()`.
    fn kind() -> Kind {
        Kind::Unknown
    }
}

/// A result's type, as far as it is known without a value.
#[derive(Clone)]
pub enum Kind {
    Unknown,
    Text,
    Object(TypeId),
    Array(Box<Kind>),
}

impl<T: Object> Returned for T {
    fn into_script(self) -> Dynamic {
        Dynamic::from(self)
    }

    fn kind() -> Kind {
        Kind::Object(TypeId::of::<T>())
    }
}

macro_rules! returned_as_is {
    ($($type:ty),*) => {$(
        impl Returned for $type {
            fn into_script(self) -> Dynamic {
                self.into()
            }
        }
    )*};
}

returned_as_is!((), bool, i64, f64);

impl Returned for String {
    fn into_script(self) -> Dynamic {
        self.into()
    }

    fn kind() -> Kind {
        Kind::Text
    }
}

impl Returned for Any {
    fn into_script(self) -> Dynamic {
        self.0
    }
}

impl Returned for Bytes {
    fn into_script(self) -> Dynamic {
        Dynamic::from_blob(self.0)
    }
}

impl<T: Returned> Returned for Option<T> {
    fn into_script(self) -> Dynamic {
        self.map_or(Dynamic::UNIT, T::into_script)
    }

    fn kind() -> Kind {
        T::kind()
    }
}

impl<T: Returned> Returned for Vec<T> {
    fn into_script(self) -> Dynamic {
        self.into_iter().map(T::into_script).collect::<Array>().into()
    }

    fn kind() -> Kind {
        Kind::Array(Box::new(T::kind()))
    }
}

impl Returned for Value {
    fn into_script(self) -> Dynamic {
        match self {
            Self::Null => Dynamic::UNIT,
            Self::Bool(value) => value.into(),
            Self::Number(number) => {
                number.as_i64().map(Into::into).or(number.as_f64().map(Into::into)).unwrap_or_default()
            }
            Self::String(text) => text.into(),
            Self::Array(items) => items.into_script(),
            Self::Object(map) => {
                map.into_iter().map(|(key, item)| (key.into(), item.into_script())).collect::<Map>().into()
            }
        }
    }
}

type Getter = Arc<dyn Fn(&Dynamic) -> Option<Dynamic> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Field {
    pub name: &'static str,
    pub doc: &'static str,
    pub gives: Kind,
    pub get: Getter,
}

pub(crate) struct ObjectType {
    pub name: &'static str,
    pub doc: &'static str,
    pub fields: Vec<Field>,
    pub register_name: fn(&mut rhai::Engine),
}

impl ObjectType {
    pub fn new<T: Object>(doc: &'static str) -> Self {
        let register_name = |engine: &mut rhai::Engine| {
            engine.register_type_with_name::<T>(T::NAME);
        };
        Self { name: T::NAME, doc, fields: Vec::new(), register_name }
    }
}

/// Declares an object's fields. Templates and `to_json` see the same ones.
pub struct Fields<'a, T>(&'a mut ObjectType, PhantomData<T>);

impl<'a, T: Object> Fields<'a, T> {
    pub(super) fn new(object: &'a mut ObjectType) -> Self {
        Self(object, PhantomData)
    }

    /// Adds a read-only field. One that a plan may not know gives text from [`Cx::unknown`](crate::Cx::unknown),
    /// or else is a [`Self::late_field`].
    pub fn field<R: Returned + 'static>(self, name: &'static str, doc: &'static str, get: fn(&T) -> R) -> Self {
        self.add(name, doc, R::kind(), move |object| Some(get(object).into_script()))
    }

    /// Adds a field that is `None` in a plan that does not know it. Reading it then ends the plan as incomplete.
    pub fn late_field<R: Returned + 'static>(
        self,
        name: &'static str,
        doc: &'static str,
        get: fn(&T) -> Option<R>,
    ) -> Self {
        self.add(name, doc, R::kind(), move |object| get(object).map(R::into_script))
    }

    fn add(
        self,
        name: &'static str,
        doc: &'static str,
        gives: Kind,
        get: impl Fn(&T) -> Option<Dynamic> + Send + Sync + 'static,
    ) -> Self {
        let get = move |value: &Dynamic| value.read_lock::<T>().and_then(|object| get(&object));
        self.0.fields.push(Field { name, doc, gives, get: Arc::new(get) });
        self
    }
}
