//! Writes a CD image of a few small files: ISO 9660, with Joliet for their real names.

const SECTOR: usize = 2048;
/// After the system area come two volume descriptors and their terminator, then for each tree its two path tables
/// and its root directory, and then the files.
const TREES: usize = 19;
const FILES: usize = TREES + 6;
/// Linux reads ahead, and a drive may refuse a read that runs past the end.
const PADDING: usize = 32;
/// The start of 2000, so that the same files always give the same image.
const DATE: [u8; 7] = [100, 1, 1, 0, 0, 0, 0];
const PATH_TABLE_SIZE: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Tree {
    Primary,
    Joliet,
}

/// The root directory must fit one sector, which takes a dozen names of up to 64 ASCII characters.
pub fn image(label: &str, files: &[(&str, String)]) -> Vec<u8> {
    let mut content = Vec::new();
    let mut extents = Vec::new();
    for (name, text) in files {
        extents.push((*name, FILES + content.len() / SECTOR, text.len()));
        content.extend(padded(text.as_bytes()));
    }
    let sectors = FILES + content.len() / SECTOR + PADDING;

    let mut image = vec![0; 16 * SECTOR];
    image.extend([Tree::Primary, Tree::Joliet].into_iter().flat_map(|tree| tree.descriptor(label, sectors)));
    image.extend(padded(b"\xffCD001\x01"));
    for tree in [Tree::Primary, Tree::Joliet] {
        let root = tree.root() as u32;
        image.extend(padded(&[&[1, 0][..], &root.to_le_bytes(), &[1, 0, 0, 0]].concat()));
        image.extend(padded(&[&[1, 0][..], &root.to_be_bytes(), &[0, 1, 0, 0]].concat()));
        image.extend(tree.directory(&extents));
    }
    image.extend(content);
    image.resize(sectors * SECTOR, 0);
    image
}

impl Tree {
    fn path_tables(self) -> usize {
        TREES + 3 * self as usize
    }

    fn root(self) -> usize {
        self.path_tables() + 2
    }

    fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Primary => text.into(),
            Self::Joliet => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    fn descriptor(self, label: &str, sectors: usize) -> Vec<u8> {
        let mut sector = vec![0; SECTOR];
        let mut put = |at: usize, bytes: &[u8]| sector[at..at + bytes.len()].copy_from_slice(bytes);
        let field = |text: &str, width: usize| self.encode(&format!("{text:width$}"))[..width].to_vec();
        put(0, &[1 + self as u8]);
        put(1, b"CD001\x01");
        put(8, &field("", 32));
        put(40, &field(label, 32));
        put(80, &both_orders(sectors));
        if self == Self::Joliet {
            put(88, b"%/E");
        }
        // One volume in the set, this the first, and sectors of 2048 bytes.
        put(120, &[1, 0, 0, 1, 1, 0, 0, 1, 0, 8, 8, 0]);
        put(132, &both_orders(PATH_TABLE_SIZE));
        put(140, &(self.path_tables() as u32).to_le_bytes());
        put(148, &(self.path_tables() as u32 + 1).to_be_bytes());
        put(156, &record(&[0], self.root(), SECTOR, true));
        put(190, &field("", 623));
        // Four dates, none of them given.
        (0..4).for_each(|date| put(813 + 17 * date, &[b'0'; 16]));
        put(881, &[1]);
        sector
    }

    fn directory(self, extents: &[(&str, usize, usize)]) -> Vec<u8> {
        let spelled = |name: &str| match self {
            Self::Primary => format!("{}.;1", name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")),
            Self::Joliet => name.to_owned(),
        };
        let mut files: Vec<_> =
            extents.iter().map(|(name, at, size)| (self.encode(&spelled(name)), *at, *size)).collect();
        files.sort();
        let itself_and_parent = [0, 1].map(|name| record(&[name], self.root(), SECTOR, true));
        let files = files.iter().map(|(name, at, size)| record(name, *at, *size, false));
        padded(&itself_and_parent.into_iter().chain(files).flatten().collect::<Vec<u8>>())
    }
}

fn record(name: &[u8], sector: usize, size: usize, is_directory: bool) -> Vec<u8> {
    let flags = [if is_directory { 2 } else { 0 }, 0, 0, 1, 0, 0, 1, name.len() as u8];
    let mut record = [&[0, 0][..], &both_orders(sector), &both_orders(size), &DATE, &flags, name].concat();
    record.resize(record.len().next_multiple_of(2), 0);
    record[0] = record.len() as u8;
    record
}

fn both_orders(number: usize) -> Vec<u8> {
    [(number as u32).to_le_bytes(), (number as u32).to_be_bytes()].concat()
}

fn padded(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes.resize(bytes.len().next_multiple_of(SECTOR), 0);
    bytes
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn number(bytes: &[u8]) -> usize {
        let little = u32::from_le_bytes(bytes[..4].try_into().unwrap());
        assert_eq!(little, u32::from_be_bytes(bytes[4..8].try_into().unwrap()));
        little as usize
    }

    /// Follows the image's own pointers from its Joliet descriptor, as a kernel does.
    fn read(image: &[u8]) -> BTreeMap<String, String> {
        let descriptor = image.chunks(2048).skip(16).find(|sector| sector.starts_with(b"\x02CD001")).unwrap();
        assert_eq!(number(&descriptor[80..]) * 2048, image.len());
        let extent = |record: &[u8]| &image[number(&record[2..]) * 2048..][..number(&record[10..])];
        let (mut rest, mut files) = (extent(&descriptor[156..]), BTreeMap::new());
        while rest[0] != 0 {
            let (record, after) = rest.split_at(rest[0].into());
            if record[25] & 2 == 0 {
                let name = record[33..][..record[32].into()].chunks(2).map(|unit| char::from(unit[1])).collect();
                files.insert(name, String::from_utf8(extent(record).to_vec()).unwrap());
            }
            rest = after;
        }
        files
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 64, ..crate::seeded() })]

        #[test]
        fn every_file_reads_back(files in prop::collection::btree_map("[a-z-]{1,20}", "é?x{2046,2050}|\\PC{0,40}|y{4096}", 0..6)) {
            let listed: Vec<(&str, String)> = files.iter().map(|(name, text)| (name.as_str(), text.clone())).collect();
            let image = image("cidata", &listed);
            prop_assert_eq!(&image[16 * 2048 + 40..][..7], b"cidata ");
            prop_assert_eq!(read(&image), files);
        }
    }
}
