//! A playbook's command with its environment, in parts, so that a secret is found before quoting changes it.

use hl_engine::{Concealed, Cx, Result};
use serde::{Deserialize, Serialize};

use super::quote;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script<Text = String> {
    pub env: Vec<(String, Text)>,
    pub command: Line<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<Text> {
    Shell(Text),
    Words(Vec<Text>),
}

impl Script {
    /// The command without its environment.
    pub fn shown(&self) -> String {
        match &self.command {
            Line::Shell(text) => text.clone(),
            Line::Words(words) => quote::words(words),
        }
    }

    pub fn text(&self) -> String {
        let exports = self.env.iter().map(|(name, value)| format!("export {name}={}\n", quote::word(value)));
        exports.chain([self.shown()]).collect()
    }

    pub fn conceal(&self, cx: &Cx) -> Result<Script<Concealed>> {
        self.map(|text| Ok(cx.conceal(text)))
    }
}

impl Script<Concealed> {
    pub fn reveal(&self, cx: &Cx) -> Result<Script> {
        self.map(|text| cx.reveal(text))
    }
}

impl<Text> Script<Text> {
    fn map<Other>(&self, change: impl Fn(&Text) -> Result<Other>) -> Result<Script<Other>> {
        let env = self.env.iter().map(|(name, value)| Ok((name.clone(), change(value)?))).collect::<Result<_>>()?;
        let command = match &self.command {
            Line::Shell(text) => Line::Shell(change(text)?),
            Line::Words(words) => Line::Words(words.iter().map(change).collect::<Result<_>>()?),
        };
        Ok(Script { env, command })
    }
}
