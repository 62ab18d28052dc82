"""What a filter on stacks adds to a report."""

from measure import BUILD, EBS, figure, heading, run

ROUNDS = 5
FILTERS = ("--focus 1", "--ignore 77$", "--hide 1", "--no-kernel", "--depth 5")


def filters(samples: int = 4_000_000) -> None:
    heading(f"Filters on stacks, on {samples:,} samples", peer=None)
    shape = ("--functions", 5000, "--stacks", samples // 20, "--switches", 0)
    run([BUILD / "tools/make_result", "-o", "large.ebs", "--samples", samples, *shape])
    least_s = dict.fromkeys(("", *FILTERS), float("inf"))
    for _ in range(ROUNDS):
        for options in least_s:
            cost = run([EBS, "report", *options.split(), "large.ebs"])
            least_s[options] = min(least_s[options], cost.cpu_s)
    for options in FILTERS:
        share_pct = 100 * least_s[options] / least_s[""]
        figure(f"`report {options}`: CPU time, % of that with no filter", share_pct)
