//! The body of an answer, a small piece at a time, and unpacked if the server has compressed it.

use std::io::Write;

use bytes::{Buf, Bytes};
use flate2::write::GzDecoder;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use kube::client::Body;

use super::Failure;

/// As much of a refusal as is read. Its message is cut much shorter anyway.
const LONGEST_REFUSAL: usize = 4 << 20;

pub struct Pieces {
    body: Body,
    gzip: Option<Box<GzDecoder<Vec<u8>>>>,
    /// What has come, and is not unpacked yet.
    packed: Bytes,
    has_ended: bool,
}

fn damaged(error: impl std::fmt::Display) -> Failure {
    Failure::Unavailable(format!("the compressed answer is damaged: {error}"))
}

impl Pieces {
    pub fn of(headers: &HeaderMap, body: Body) -> Self {
        let encoding = headers.get(CONTENT_ENCODING);
        let is_gzip = encoding.is_some_and(|encoding| encoding.as_bytes().eq_ignore_ascii_case(b"gzip"));
        let gzip = if is_gzip { Some(Box::new(GzDecoder::new(Vec::new()))) } else { None };
        Self { body, gzip, packed: Bytes::new(), has_ended: false }
    }

    /// `None` at the end. A piece may be empty.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        // A few packed bytes can be a lot of work, which must not keep the Lease from being renewed.
        tokio::task::coop::consume_budget().await;
        while self.packed.is_empty() && !self.has_ended {
            match self.body.frame().await {
                Some(frame) => self.packed = frame?.into_data().unwrap_or_default(),
                None => self.has_ended = true,
            }
        }
        let Some(gzip) = &mut self.gzip else {
            return Ok(if self.has_ended { None } else { Some(std::mem::take(&mut self.packed)) });
        };
        if self.has_ended {
            gzip.try_finish().map_err(damaged)?;
            let rest = std::mem::take(gzip.get_mut());
            self.gzip = None;
            return Ok(Some(rest.into()));
        }
        // Each write unpacks no more than fits the decoder's own buffer.
        let taken = gzip.write(&self.packed).map_err(damaged)?;
        if taken == 0 {
            return Err(damaged("it goes on after its end"));
        }
        self.packed.advance(taken);
        Ok(Some(std::mem::take(gzip.get_mut()).into()))
    }

    pub async fn refusal(mut self) -> Result<Vec<u8>, Failure> {
        let mut whole = Vec::new();
        while whole.len() < LONGEST_REFUSAL
            && let Some(piece) = self.next().await?
        {
            whole.extend_from_slice(&piece);
        }
        Ok(whole)
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    const SIZE: usize = 1 << 20;

    fn packed() -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&vec![b'x'; SIZE]).unwrap();
        encoder.finish().unwrap()
    }

    async fn sizes_of_the_pieces(packed: Vec<u8>) -> Result<Vec<usize>, Failure> {
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, "gzip".parse().unwrap())]);
        let mut pieces = Pieces::of(&headers, packed.into());
        let mut sizes = Vec::new();
        while let Some(piece) = pieces.next().await? {
            sizes.push(piece.len());
        }
        Ok(sizes)
    }

    #[tokio::test]
    async fn what_is_packed_tightly_still_comes_in_small_pieces() {
        let sizes = sizes_of_the_pieces(packed()).await.unwrap();
        assert_eq!(sizes.iter().sum::<usize>(), SIZE);
        assert!(sizes.iter().all(|size| *size <= SIZE / 8), "{sizes:?}");
    }

    #[tokio::test]
    async fn a_damaged_body_is_a_failure() {
        let whole = packed();
        let cut = whole[..whole.len() / 2].to_vec();
        let longer = [&whole[..], b"more"].concat();
        for body in [cut, longer, b"this is not gzip at all".to_vec()] {
            assert!(matches!(sizes_of_the_pieces(body).await, Err(Failure::Unavailable(_))));
        }
    }
}
