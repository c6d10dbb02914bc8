from explorer.kernels.json_diff import ABSENT, Difference, differences


def test_key_order_and_tuples_make_no_difference():
    assert differences({"a": [1, 2], "b": None}, {"b": None, "a": (1, 2)}) == []


def test_a_list_of_plain_values_is_one_field():
    (found,) = differences({"ops": [{"shape": [2, 3]}]}, {"ops": [{"shape": [4, 5]}]})
    assert found == Difference(("ops", 0, "shape"), [2, 3], [4, 5])
    assert found.field == "ops[0].shape"


def test_absent_is_not_null():
    assert differences({"a": None, "b": [{}]}, {"b": [{}, {}]}) == [
        Difference(("a",), None, ABSENT),
        Difference(("b", 1), ABSENT, {}),
    ]


def test_values_that_print_differently_differ():
    assert [each.path for each in differences({"a": 1, "b": 1}, {"a": 1.0, "b": True})] == [("a",), ("b",)]
