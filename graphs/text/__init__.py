"""Raw text: splitting it into sentences and words, and parsing it with stanza."""
