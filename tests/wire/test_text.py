from fkshard.wire import text


def test_what_could_steer_a_terminal_is_spelled_out():
    assert text.printable("地主\x1b[2J\n\u202e\ud800") == "地主\\x1b[2J\\n\\u202e\\ud800"


def test_no_line_of_a_traceback_can_pass_for_a_log_entry():
    assert text.printable_lines("a\nERROR b\rc\n") == "  a\n  ERROR b\\rc"


def test_an_exceptions_text_is_cut_and_made_valid():
    assert text.encodable("a\ud800bcdef", 3) == "a\\ud800b"


def test_a_hint_comes_only_for_a_near_miss():
    assert text.nearest("Rounds", ["rounds", "seats"]) == "; did you mean 'rounds'?"
    assert text.nearest("zebra", ["rounds", "seats"]) == ""
