"""A SentencePiece model without what it records of its training: paths, and sample sentences.

The model is a protocol buffer. SentencePiece can edit one only through the protobuf package, which it does not install.
"""

from collections.abc import Iterator

from dirigram.errors import InputError

_SELF_TEST = 4  # the field with sentences of the training text
_PATHS = {  # the fields that hold paths, by the field of their message
    2: {1, 2, 54},  # the trainer's input, model_prefix and seed_sentencepieces_file
    3: {6},  # the normalizer's rule file
    5: {6},  # the denormalizer's
}
_VARINT, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}  # wire types


def without_training_record(model: bytes) -> bytes:
    kept = []
    try:
        for number, whole, content in _fields(model):
            if number in _PATHS:
                rest = b"".join(field for inner, field, _ in _fields(content) if inner not in _PATHS[number])
                kept.append(_varint(number << 3 | _SIZED) + _varint(len(rest)) + rest)
            elif number != _SELF_TEST:
                kept.append(whole)
    except LookupError:
        raise InputError("the tokenizer is not a SentencePiece model") from None
    return b"".join(kept)


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field's number, all its bytes, and those of its content."""
    start = 0
    while start < len(message):
        key, place = _read_varint(message, start)
        if key & 7 == _SIZED:
            size, place = _read_varint(message, place)
        else:
            size = _read_varint(message, place)[1] - place if key & 7 == _VARINT else _FIXED_BYTES[key & 7]
        yield key >> 3, message[start : place + size], message[place : place + size]
        start = place + size


def _read_varint(message: bytes, place: int) -> tuple[int, int]:
    value = shift = 0
    while message[place] > 127:
        value, shift, place = value | (message[place] & 127) << shift, shift + 7, place + 1
    return value | message[place] << shift, place + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
