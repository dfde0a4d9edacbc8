//! The values given for a playbook's parameters, and which of several wins.

mod file;
mod parameter;

use std::path::PathBuf;

pub(crate) use parameter::{Parameter, ParameterOptions};
use serde_json::{Map, Value};

use crate::run::{Run, locked};
use crate::state::Stack;
use crate::{Bundle, Cx, Error, Result, StackView};

#[derive(Clone, Debug)]
struct Given {
    name: String,
    value: Value,
    /// `None` for the command line.
    file: Option<PathBuf>,
}

/// What `--var` and `--vars` gave, strongest first.
#[derive(Clone, Debug, Default)]
pub struct Variables(Vec<Given>);

impl Variables {
    /// Reads `NAME=VALUE` pairs and variable files. A file that is not on disk is looked for in the bundle.
    pub fn read(pairs: &[String], files: &[PathBuf], bundle: &Bundle) -> Result<Self> {
        let mut given: Vec<Given> = Vec::new();
        for pair in pairs {
            let (name, value) = (pair.split_once('=').filter(|(name, _)| !name.is_empty()))
                .ok_or_else(|| Error::usage(format!("`--var {pair}` is not of the form NAME=VALUE")))?;
            if given.iter().any(|other| other.name == name) {
                return Err(Error::usage(format!("`--var {name}` is given twice")));
            }
            given.push(Given { name: name.to_owned(), value: value.into(), file: None });
        }
        for path in files.iter().rev() {
            let values = file::read(path, bundle)?.into_iter();
            given.extend(values.map(|(name, value)| Given { name, value, file: Some(path.clone()) }));
        }
        Ok(Self(given))
    }

    /// Fails unless the stack's last run had these values. With others, its playbook may name another stack.
    pub fn agree_with(&self, stack: &StackView) -> Result<()> {
        let last = stack.last_variables();
        for (index, Given { name, value, file }) in self.0.iter().enumerate() {
            let is_given = |was: &Value| {
                let like = Parameter::new(name.clone(), was.clone(), String::new(), ParameterOptions::default());
                like.accept(value.clone(), "").is_ok_and(|given| given == *was)
            };
            let had = match last.get(name) {
                _ if self.0[..index].iter().any(|stronger| stronger.name == *name) => continue,
                Some(was) if !is_given(was) => format!("{name} = {was}"),
                None if file.is_none() && !last.is_empty() => format!("no `{name}`"),
                _ => continue,
            };
            let stack = stack.name();
            return Err(Error::usage(format!("the stack `{stack}` was last run with {had}, so another may be meant"))
                .hint(format!("if it is the one, name it with --stack {stack}")));
        }
        Ok(())
    }

    /// Reports every unknown name, wrong value and missing value at once, before the playbook runs.
    /// A value may be missing unless `require`.
    pub(crate) fn check(&self, cx: &Cx, parameters: &[Parameter], require: bool) -> Result<()> {
        let names = || parameters.iter().map(|parameter| parameter.name.as_str());
        let mut errors = Vec::new();
        for Given { name, file, .. } in self.0.iter().filter(|given| !names().any(|name| name == given.name)) {
            let unknown = format!("the playbook has no parameter `{name}`");
            match (file, crate::nearest(name, names())) {
                (None, _) => errors.push(Error::usage(unknown).suggest(name, names())),
                (Some(file), None) => cx.warn(format!("{}: {unknown}", file.display())),
                (Some(file), Some(near)) => cx.warn(format!("{}: {unknown}; did you mean `{near}`?", file.display())),
            }
        }
        for parameter in parameters {
            let checked = match self.given(parameter) {
                // A remembered value may turn up once the stack is open.
                Ok(None) if require && !parameter.remembers() => parameter.fallback().map(drop),
                other => other.map(drop),
            };
            errors.extend(checked.err().map(|error| error.at(parameter.location.clone())));
        }
        Error::all(errors)
    }

    /// The parameter's value for this run.
    pub(crate) fn value(&self, cx: &Cx, parameter: &Parameter) -> Result<Value> {
        let given = self.given(parameter)?;
        if !parameter.remembers() {
            return given.map_or_else(|| parameter.fallback(), Ok);
        }
        let value = match (given, cx.run.stack()?.remembered(&parameter.name).filter(|value| !value.is_null())) {
            (Some(value), _) => value,
            (None, None) => parameter.fallback()?,
            (None, Some(remembered)) => {
                let value = parameter.accept(remembered, "as remembered")?;
                if parameter.fallback().ok().as_ref() != Some(&value) {
                    cx.note(format!("{} = {value}, as remembered from an earlier run", parameter.name));
                }
                value
            }
        };
        locked(&cx.run.to_remember).insert(parameter.name.clone(), value.clone());
        Ok(value)
    }

    /// Every parameter's value, masked, as far as it can be told before the playbook asks.
    pub(crate) fn all(&self, run: &Run, stack: &Stack) -> Map<String, Value> {
        let value = |parameter: &Parameter| {
            let remembered = || stack.remembered(&parameter.name).filter(|it| parameter.remembers() && !it.is_null());
            let value = self.given(parameter).ok()?.or_else(remembered).or_else(|| parameter.fallback().ok())?;
            Some((parameter.name.clone(), locked(&run.masker).mask_value(&value)))
        };
        run.parameters.get().into_iter().flatten().filter_map(value).collect()
    }

    fn given(&self, parameter: &Parameter) -> Result<Option<Value>> {
        let variable = format!("HL_VAR_{}", environment_name(&parameter.name));
        let (value, origin) =
            match (self.0.iter().find(|given| given.name == parameter.name), std::env::var_os(&variable)) {
                (Some(Given { value, file: None, .. }), _) => (value.clone(), "from --var".to_owned()),
                (Some(Given { value, file: Some(file), .. }), _) => (value.clone(), format!("from {}", file.display())),
                (None, Some(text)) => {
                    let text = text.into_string().map_err(|_| Error::usage(format!("{variable} is not UTF-8")))?;
                    (text.into(), format!("from {variable}"))
                }
                (None, None) => return Ok(None),
            };
        parameter.accept(value, &origin).map(Some)
    }
}

/// The form that a name takes in an environment variable.
pub(crate) fn environment_name(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect()
}
