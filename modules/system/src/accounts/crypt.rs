//! SHA-512 crypt (`$6$`), to tell whether a stored hash is that of a password.

use sha2::{Digest, Sha512};

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const DEFAULT_ROUNDS: usize = 5000;
/// A hash that asks for more work than this is replaced, not checked.
const MOST_ROUNDS: usize = 1_000_000;

pub fn matches(password: &str, stored: &str) -> bool {
    let (rounds, salt, hash) = match stored.split('$').collect::<Vec<_>>()[..] {
        ["", "6", salt, hash] => (Some(DEFAULT_ROUNDS), salt, hash),
        ["", "6", rounds, salt, hash] => {
            (rounds.trim_start_matches("rounds=").parse().ok(), salt, hash)
        }
        _ => return false,
    };
    let rounds = rounds.filter(|rounds| *rounds <= MOST_ROUNDS);
    rounds.is_some_and(|rounds| {
        encode(&stretch(password.as_bytes(), salt.as_bytes(), rounds)) == hash
    })
}

pub fn hash(password: &str, salt: &str) -> String {
    let salt: String = salt.chars().take(16).collect();
    format!("$6${salt}${}", encode(&stretch(password.as_bytes(), salt.as_bytes(), DEFAULT_ROUNDS)))
}

fn digest(parts: &[&[u8]]) -> Vec<u8> {
    Sha512::digest(parts.concat()).to_vec()
}

fn repeated(bytes: &[u8], length: usize) -> Vec<u8> {
    bytes.iter().copied().cycle().take(length).collect()
}

fn stretch(password: &[u8], salt: &[u8], rounds: usize) -> Vec<u8> {
    let alternate = digest(&[password, salt, password]);
    let mut start = [password, salt, &repeated(&alternate, password.len())].concat();
    let mut bits = password.len();
    while bits > 0 {
        start.extend(if bits & 1 == 1 { &alternate[..] } else { password });
        bits >>= 1;
    }
    let mut state = digest(&[&start]);
    let salt_copies = 16 + usize::from(state.first().copied().unwrap_or_default());
    let password = repeated(&digest(&[&password.repeat(password.len())]), password.len());
    let salt = repeated(&digest(&[&salt.repeat(salt_copies)]), salt.len());
    for round in 0..rounds {
        let (first, last) = if round % 2 == 1 { (&password, &state) } else { (&state, &password) };
        let salt_part = if round % 3 == 0 { &[][..] } else { &salt };
        let password_part = if round % 7 == 0 { &[][..] } else { &password };
        state = digest(&[first, salt_part, password_part, last]);
    }
    state
}

/// The scheme's own base 64, which takes bytes a third of the digest apart.
fn encode(digest: &[u8]) -> String {
    let byte = |index: usize| usize::from(digest.get(index).copied().unwrap_or_default());
    let triples = (0..21).map(|first| {
        let mut places = [first, first + 21, first + 42];
        places.rotate_left(first % 3);
        (places.iter().fold(0, |bits, place| bits << 8 | byte(*place)), 4)
    });
    let letters = |(bits, count): (usize, usize)| {
        (0..count).map(move |n| char::from(ALPHABET[(bits >> (6 * n)) & 63]))
    };
    triples.chain([(byte(63), 2)]).flat_map(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_openssl() {
        // openssl passwd -6 -salt pepper 'correct horse'
        let stored = "$6$pepper$eAQtOs5x0BUdulxAzj/qxBsQ9HFx8qUdjHdmS5FKODGOE8BFTsJrCWsboofymbihUgXKFBAmtfkCIaLiwpYd11";
        assert_eq!(hash("correct horse", "pepper"), stored);
        assert!(matches("correct horse", stored) && !matches("wrong horse", stored));
    }
}
