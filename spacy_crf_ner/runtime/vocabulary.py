"""The word encoder's vocabulary, which contains hashes instead of training words."""

from collections.abc import Iterable
from hashlib import blake2b

from .module_state import ModuleState

# Each vocabulary's key in the settings, and the name of its embedding matrix.
_VOCABULARIES = {
    "hashed_word_counts": "words.weight",
    "character_counts": "characters.embedding.weight",
}


def hash_words(words: Iterable[str]) -> list[str]:
    """Return the 64-bit BLAKE2b digest of each word, in hexadecimal."""
    # Copying a hash object is faster than parsing the constructor's arguments.
    create_hasher, digests = blake2b(digest_size=8).copy, []
    for word in words:
        hasher = create_hasher()
        hasher.update(word.encode("utf-8", "surrogatepass"))
        digests.append(hasher.hexdigest())
    return digests


def sort_vocabularies(state: ModuleState) -> ModuleState:
    """Return an equivalent word encoder state whose vocabularies are sorted by key.

    Training assigns IDs in order of first occurrence. Saving that order would reveal
    which words and characters were adjacent in the training data.
    """
    settings, arrays = dict(state.settings), dict(state.arrays)
    for settings_key, array_name in _VOCABULARIES.items():
        if counts := settings.get(settings_key):
            keys = list(counts)
            order = sorted(range(len(keys)), key=keys.__getitem__)
            settings[settings_key] = {keys[i]: counts[keys[i]] for i in order}
            # Row 0 is the unknown key.
            embeddings = arrays[array_name] = arrays[array_name].copy()
            embeddings[1 : len(keys) + 1] = embeddings[1:][order]
    return ModuleState(settings, arrays)
