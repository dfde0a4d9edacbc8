//! A line of `/etc/fstab`.

use std::fmt::{self, Display};

const ESCAPES: [(&str, &str); 4] = [("\\", r"\134"), (" ", r"\040"), ("\t", r"\011"), ("\n", r"\012")];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub source: String,
    pub point: String,
    pub kind: String,
    pub options: String,
}

impl Entry {
    pub fn parse(line: &str) -> Option<Self> {
        let unescape =
            |field: &str| ESCAPES.iter().rev().fold(field.to_owned(), |it, (plain, code)| it.replace(code, plain));
        let mut fields = line.split_ascii_whitespace().map(unescape);
        let (source, point) = (fields.next().filter(|source| !source.starts_with('#'))?, fields.next()?);
        let point = format!("/{}", point.strip_prefix('/')?.trim_end_matches('/'));
        Some(Self {
            source,
            point,
            kind: fields.next()?,
            options: fields.next().unwrap_or_else(|| "defaults".to_owned()),
        })
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.split(',').any(|other| other == option)
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for field in [&self.source, &self.point, &self.kind, &self.options] {
            write!(f, "{} ", ESCAPES.iter().fold(field.clone(), |it, (plain, code)| it.replace(plain, code)))?;
        }
        // These are the ones that want a check at boot.
        f.write_str(if matches!(self.kind.as_str(), "ext2" | "ext3" | "ext4" | "vfat" | "f2fs") {
            "0 2"
        } else {
            "0 0"
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_lines_as_people_write_them() {
        let entry = Entry::parse(" LABEL=a\t/mnt/my\\040disk/  ext4").unwrap();
        assert_eq!(entry.to_string(), r"LABEL=a /mnt/my\040disk ext4 defaults 0 2");
        for line in ["", "#a /b c d", "/swapfile none swap sw", "a /b"] {
            assert_eq!(Entry::parse(line), None, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_entry_survives_writing(source in r"[a04 \t\n\\é]{1,12}", point in r"/[a0134 \t\\#]{1,12}") {
            let entry = Entry { source, point, kind: "nfs".to_owned(), options: "ro".to_owned() };
            prop_assert_eq!(Entry::parse(&entry.to_string()), Some(entry));
        }
    }
}
