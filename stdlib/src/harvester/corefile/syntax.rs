//! Reads a Corefile as CoreDNS does: words, grouped by lines and braces.

use hl_engine::{Error, Result};

/// Deeper than any real file, and shallow enough for the stack.
const DEEPEST: usize = 16;

struct Word {
    text: String,
    /// Counted from 0, as all lines here.
    line: usize,
    /// A quoted word may span lines.
    last_line: usize,
}

/// A server, a plugin or one of a plugin's lines.
#[derive(Debug)]
pub struct Directive {
    pub words: Vec<String>,
    pub line: usize,
    /// No other directive and no other's brace is on its first line.
    pub is_alone: bool,
    pub block: Option<Block>,
}

#[derive(Debug)]
pub struct Block {
    /// The line of its `{`.
    pub opens: usize,
    /// Nothing follows the `{` on that line.
    pub opens_cleanly: bool,
    pub closes: usize,
    pub directives: Vec<Directive>,
}

impl Directive {
    pub fn name(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }
}

fn words(text: &str) -> Result<Vec<Word>> {
    let (mut words, mut line, mut rest) = (Vec::new(), 0, text.trim_start_matches('\u{feff}').chars().peekable());
    while let Some(first) = rest.next() {
        let (mut text, start) = (String::new(), line);
        match first {
            '#' => while rest.next_if(|next| *next != '\n').is_some() {},
            '\n' => line += 1,
            '"' => {
                let mut is_escaped = false;
                loop {
                    let next = rest
                        .next()
                        .ok_or_else(|| Error::new(format!("the quote on line {} is not closed", start + 1)))?;
                    if next == '"' && !is_escaped {
                        break;
                    }
                    is_escaped = next == '\\' && !is_escaped;
                    line += usize::from(next == '\n');
                    text.push(next);
                }
                words.push(Word { text, line: start, last_line: line });
            }
            _ if first.is_whitespace() => {}
            _ => {
                text.push(first);
                text.extend(std::iter::from_fn(|| rest.next_if(|next| !next.is_whitespace() && *next != '#')));
                words.push(Word { text, line, last_line: line });
            }
        }
    }
    Ok(words)
}

struct Parser {
    words: Vec<Word>,
    next: usize,
}

impl Parser {
    /// Whether the word at `index` is on the line where the one before it ends.
    fn runs_on(&self, index: usize) -> bool {
        let before = index.checked_sub(1).and_then(|index| self.words.get(index));
        before.zip(self.words.get(index)).is_some_and(|(before, word)| before.last_line == word.line)
    }

    /// Up to a `}` or the end.
    fn directives(&mut self, depth: usize) -> Result<Vec<Directive>> {
        let mut directives = Vec::new();
        while let Some(line) = self.words.get(self.next).filter(|word| word.text != "}").map(|word| word.line) {
            let (start, mut words) = (self.next, Vec::<String>::new());
            while let Some(word) = self.words.get(self.next).filter(|word| !matches!(word.text.as_str(), "{" | "}")) {
                // A comma carries a server's list of zones on to the next line.
                if words.last().is_some_and(|last| !(self.runs_on(self.next) || depth == 0 && last.ends_with(','))) {
                    break;
                }
                words.push(word.text.clone());
                self.next += 1;
            }
            let is_alone = !self.runs_on(start) && !self.runs_on(self.next);
            directives.push(Directive { words, line, is_alone, block: self.block(depth)? });
        }
        Ok(directives)
    }

    fn block(&mut self, depth: usize) -> Result<Option<Block>> {
        let Some(opens) = self.words.get(self.next).filter(|word| word.text == "{").map(|word| word.line) else {
            return Ok(None);
        };
        if depth >= DEEPEST {
            return Err(Error::new(format!("line {} is nested too deeply", opens + 1)));
        }
        self.next += 1;
        let (opens_cleanly, directives) = (!self.runs_on(self.next), self.directives(depth + 1)?);
        let unclosed = || Error::new(format!("the `{{` on line {} is not closed", opens + 1));
        let closes = self.words.get(self.next).ok_or_else(unclosed)?.line;
        self.next += 1;
        Ok(Some(Block { opens, opens_cleanly, closes, directives }))
    }
}

/// The file's servers, snippets and imports.
pub fn parse(text: &str) -> Result<Vec<Directive>> {
    let mut parser = Parser { words: words(text)?, next: 0 };
    let servers = parser.directives(0)?;
    match parser.words.get(parser.next) {
        Some(stray) => Err(Error::new(format!("the `}}` on line {} closes nothing", stray.line + 1))),
        None => Ok(servers),
    }
}
