import itertools

import numpy as np
import pytest

from nodulesuite.methods.guidelines.possibilities import Assumptions, Question, explore
from nodulesuite.methods.guidelines.table import Verdict

QUESTIONS = [Question(topic, "", dict.fromkeys(range(3), "")) for topic in "abc"]


@pytest.mark.parametrize("seed", range(5))
def test_every_verdict_is_found_and_no_case_is_judged_twice(seed):
    ranks, judged = np.random.default_rng(seed).integers(0, 30, (3, 3, 3)), []

    def judge(assumptions):
        first, second = (assumptions.answer(one) for one in QUESTIONS[:2])
        # The last question is reached on some paths only.
        judged.append((first, second, assumptions.answer(QUESTIONS[2]) if first != second else 0))
        return Verdict(str(ranks[judged[-1]]), 0, "")

    found = explore(judge)
    assert len(judged) == len(set(judged))
    every = [judge(Assumptions(dict(zip("abc", one, strict=True)))) for one in itertools.product(range(3), repeat=3)]
    assert (found.lead, found.verdicts) == (every[0], set(every))
