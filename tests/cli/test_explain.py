"""The runbook, and `claimgate explain`."""

import re

from harness import HERE, ROOT, claimgate, run

RUNBOOK = (ROOT / "docs" / "support-claims-failures.md").read_text()


def test_outcomes_and_anchors_are_the_same_and_each_section_is_printed_whole():
    outcomes = [line.split()[0] for line in claimgate("explain", code=0).out.splitlines()[1:]]
    sections = re.findall(r"^(### (.*?)\n.*?)(?=^##|\Z)", RUNBOOK, re.M | re.S)
    assert sorted(anchor for _, anchor in sections) == sorted(outcomes)
    for text, anchor in sections:
        assert claimgate("explain", anchor, code=0).out.strip() == text.strip()
        assert "**Trigger.**" in text and "**Meaning.**" in text


def test_the_link_in_a_failure_leads_to_its_remedy(tree, engine):
    tree.single("A", claims={"ALPHA": HERE})
    link = re.search(r"docs/\S+#\S+", run(tree, engine.on("query", "decline"), code=1).out)[0]
    assert (ROOT / link.split("#")[0]).is_file()
    assert "--allow-removals" in claimgate("explain", link, code=0).out


def test_a_slip_gets_a_suggestion():
    assert 'did you mean "claim-broken"' in claimgate("explain", "claim_broken", code=2).err
