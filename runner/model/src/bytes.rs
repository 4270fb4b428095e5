//! Any bytes as text, and back.

use memchr::memchr;

/// A byte that is not UTF-8 stands as this private-use character plus its value.
const STRAY_BYTES: u32 = 0x10_FE00;
/// Of each such character, in UTF-8.
const FIRST_BYTE: u8 = 0xF4;

/// Text that [`encode`] turns back into exactly these bytes.
pub fn decode(bytes: &[u8]) -> String {
    if let Some(text) = str::from_utf8(bytes).ok().filter(|_| memchr(FIRST_BYTE, bytes).is_none()) {
        return text.into();
    }
    let stand_in = |byte: &u8| char::from_u32(STRAY_BYTES + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match stray_byte(character) {
                Some(_) => text.extend(character.to_string().as_bytes().iter().flat_map(stand_in)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().flat_map(stand_in));
    }
    text
}

pub fn encode(text: &str) -> Vec<u8> {
    if memchr(FIRST_BYTE, text.as_bytes()).is_none() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match stray_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

fn stray_byte(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(STRAY_BYTES)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

/// Whether it came from bytes that are no text.
pub fn is_binary(text: &str) -> bool {
    text.chars().any(|character| character == '\0' || stray_byte(character).is_some())
}
