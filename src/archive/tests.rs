#![cfg(unix)]

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use filetime::FileTime;
use zip::write::SimpleFileOptions;

use super::*;
use crate::private;

/// A zip file made by another writer. Content that starts with `->` is a link's target.
fn foreign(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, content) in entries {
        if let Some(target) = content.strip_prefix("->") {
            zip.add_symlink(name, target, options).unwrap();
        } else {
            zip.start_file(name, options).unwrap();
            zip.write_all(content.as_bytes()).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

fn unpacked(bytes: &[u8]) -> anyhow::Result<tempfile::TempDir> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.zip"), bytes).unwrap();
    unpack(&folder.path().join("a.zip"), &folder.path().join("out")).map(|_| folder)
}

#[test]
fn a_tree_survives_the_round_trip() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let random = std::iter::successors(Some(1u64), |x| Some(x.wrapping_mul(6364136223846793005).wrapping_add(1)));
    let large: Vec<u8> = random.map(|x| (x >> 56) as u8).take(600_000).chain(b"text ".repeat(2_000_000)).collect();
    let files = [("large", &large[..]), ("whole pieces", &large[..512 << 10]), ("é", b"x"), ("empty", b"")];
    files.iter().for_each(|(name, content)| fs::write(at(name), content).unwrap());
    fs::create_dir(at("folder")).unwrap();
    private::create_link(Path::new("large"), &at("link")).unwrap();
    private::set_mode(&at("é"), 0o751).unwrap();
    let time = FileTime::from_unix_time(1_700_000_001, 123_456_700);
    let names = ["large", "whole pieces", "é", "empty", "folder", "link"];
    names.iter().for_each(|name| filetime::set_symlink_file_times(at(name), time, time).unwrap());
    let mut members = Vec::from(names.map(|name| Member { name: name.into(), source: Source::Disk(at(name)) }));
    members.push(Member { name: "deep/bytes".into(), source: Source::Bytes(b"given".into()) });

    write(&at("a.zip"), &members, &|_| ()).unwrap();
    unpack(&at("a.zip"), &at("out")).unwrap();

    assert_eq!(private::mode_of(&at("a.zip").metadata().unwrap()), 0o600);
    assert!(at("a.zip").metadata().unwrap().len() < 1_500_000);
    assert!(files.iter().all(|(name, content)| fs::read(at("out").join(name)).unwrap() == *content));
    for name in names {
        let [before, after] = [at(name), at("out").join(name)].map(|path| path.symlink_metadata().unwrap());
        assert_eq!((after.permissions(), FileTime::from_last_modification_time(&after)), (before.permissions(), time));
    }
    assert_eq!(fs::read(at("out/deep/bytes")).unwrap(), b"given");
}

#[test]
fn more_entries_than_a_plain_zip_file_can_count() {
    let folder = tempfile::tempdir().unwrap();
    let members: Vec<_> = (0..66_000).map(|n| Member { name: n.to_string(), source: Source::Bytes(vec![]) }).collect();
    write(&folder.path().join("a.zip"), &members, &|_| ()).unwrap();
    assert_eq!(Reader::open(&folder.path().join("a.zip")).unwrap().entries().count(), 66_000);
}

#[test]
fn a_failed_write_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let members = [Member { name: "a".into(), source: Source::Disk(folder.path().join("missing")) }];
    assert!(format!("{:#}", write(&folder.path().join("a.zip"), &members, &|_| ()).unwrap_err()).contains("missing"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn bad_zip_files_are_refused_with_the_cause() {
    use bstr::ByteSlice;
    let good = foreign(&[("first", "content"), ("other", "")]);
    let with_size = |size: u32| {
        let (mut bytes, header) = (good.clone(), good.find(b"PK\x01\x02").unwrap());
        bytes[header + 24..header + 28].copy_from_slice(&size.to_le_bytes());
        bytes
    };
    let cases = [
        (foreign(&[("a/../../b", "")]), "leads outside"),
        (foreign(&[("..\\b", "")]), "leads outside"),
        (foreign(&[("/b", "")]), "absolute path"),
        (foreign(&[("a", "->b"), ("a/c", "")]), "through the link"),
        (foreign(&[("a", ""), ("./a", "")]), "duplicate"),
        (good.replace("other", "first"), "duplicate"),
        (good.replace("content", "CONTENT"), "checksum"),
        (good[..good.len() - 30].to_vec(), "truncated"),
        (with_size(3 << 30), "zip bomb"),
        (with_size(2), "first"),
    ];
    for (bytes, cause) in cases {
        let error = format!("{:#}", unpacked(&bytes).unwrap_err());
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn links_that_point_outside_are_not_made() {
    let links = [("d/in", "->../x"), ("d/up", "->.."), ("d/far", "->../.."), ("d/root", "->/x"), ("d/via", "->up/..")];
    let folder = unpacked(&foreign(&links)).unwrap();
    let made = links.map(|(name, _)| folder.path().join("out").join(name).is_symlink());
    assert_eq!(made, [true, true, false, false, false]);
}
