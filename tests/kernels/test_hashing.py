import pytest

from explorer.kernels.json_text import std_hash

FROM_LIBSTDCXX = {
    "": 6142509188972423790,
    "a": 4993892634952068459,
    "ab": 5498234120169091963,
    "abc": 3663726644998027833,
    "abcd": 16030370620903852840,
    "abcdefg": 16063891478991045295,
    "abcdefgh": 8664279048047335611,
    "abcdefghi": 13036955925923793583,
    "abcdefghijklmno": 14639152421998547408,
    "abcdefghijklmnop": 9002761040096737846,
    "abcdefghijklmnopq": 16399385603263873375,
    "算子融合": 12408277602137093036,
    "é": 15791941521038362485,
    '{"op_list":[]}': 7650615525767448454,
}


@pytest.mark.parametrize(("text", "expected"), FROM_LIBSTDCXX.items())
def test_hash_is_that_of_the_standard_library(text, expected):
    assert std_hash(text) == expected
