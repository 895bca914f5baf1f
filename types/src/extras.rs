//! What only some bids carry. It travels beside them, so that the others pay nothing for it.

crate::wire_types! {
    #[derive(Default)]
    pub struct Extras {
        /// Those in the token of the bidder who sent it.
        pub tags: Vec<Tag>,
        pub dedication: Dedication,
    }

    /// The digest of a tag. Stored data depends on this hash: it never changes.
    #[derive(Copy)]
    pub struct Tag {
        pub digest: u64,
    }

    /// Whom a gift is for. A raise keeps each part that it leaves out.
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    pub struct Dedication {
        pub recipient: Option<String>,
        pub note: Option<String>,
        /// Whether the recipient must not learn who paid.
        pub anonymous: Option<bool>,
    }
}

impl Tag {
    pub fn of(text: &str) -> Self {
        Self { digest: xxhash_rust::xxh3::xxh3_64(text.as_bytes()) }
    }
}

impl Extras {
    /// About what it adds to a journal.
    pub fn bytes(&self) -> usize {
        let Dedication { recipient, note, .. } = &self.dedication;
        size_of_val(&self.tags[..]) + recipient.iter().chain(note).map(String::len).sum::<usize>()
    }
}

impl Dedication {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What holds once this follows an earlier one. An empty note is none, and so is `anonymous: false`.
    pub fn after(&self, earlier: Self) -> Self {
        Self {
            recipient: self.recipient.clone().or(earlier.recipient),
            note: self.note.clone().or(earlier.note).filter(|note| !note.is_empty()),
            anonymous: self.anonymous.or(earlier.anonymous).filter(|&anonymous| anonymous),
        }
    }

    /// Whether it asks for more than a gift for the payer.
    pub fn is_used(&self) -> bool {
        !self.after(Self::default()).is_empty()
    }
}
