//! Opening and unpacking a bundle.
//!
//! An input that starts with `PK` is a zip file. Checksums stop most changes to what one holds, so any other input is
//! packed first: each part is a name and its content, and a name that starts with `@` is a link.
#![no_main]

use std::io::{Cursor, Write};
use std::path::{Component, Path};

use respool::archive::Reader;
use respool::openclaw::bundle::Bundle;
use respool_fuzz::{halves, parts};
use zip::write::SimpleFileOptions;

fn packed(input: &[u8]) -> zip::result::ZipResult<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, content) in parts(input).map(halves) {
        let (name, content) = (String::from_utf8_lossy(name), content.unwrap_or_default());
        if let Some(name) = name.strip_prefix('@') {
            zip.add_symlink(name, String::from_utf8_lossy(content), options)?;
        } else {
            zip.start_file(name, options)?;
            zip.write_all(content)?;
        }
    }
    Ok(zip.finish()?.into_inner())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(bytes) = (if input.starts_with(b"PK") { Ok(input.to_vec()) } else { packed(input) }) else { return };
    let scratch = tempfile::tempdir().unwrap();
    let [file, into] = ["bundle.zip", "unpacked"].map(|name| scratch.path().canonicalize().unwrap().join(name));
    std::fs::write(&file, bytes).unwrap();
    let Ok(mut reader) = Reader::open(&file) else { return };
    if let Ok(bundle) = Bundle::open(&file) {
        assert!(bundle.size(|_| true).files <= reader.entries().count());
    }
    // This comes before unpacking, so that a finding writes nothing outside the scratch folder.
    for entry in reader.entries() {
        assert!(Path::new(&entry.name).components().all(|part| matches!(part, Component::Normal(_))), "{entry:?}");
    }
    _ = reader.unpack(&into, &|entry| entry.size < 1 << 20);
    for entry in walkdir::WalkDir::new(&into).into_iter().flatten().filter(|entry| entry.path_is_symlink()) {
        assert!(entry.path().canonicalize().ok().is_none_or(|real| real.starts_with(&into)), "{entry:?} leads outside");
    }
});
