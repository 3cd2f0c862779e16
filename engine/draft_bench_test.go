package engine

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"shale/engine/draft"
	"shale/engine/enginetest"
	"shale/internal/options"
	"shale/internal/units"
)

const draftEditTask = "Rename the variable `total` to `amount` in this code. Reply with the whole code and nothing else.\n\n```python\n" +
	`def read_orders(path):
    orders = []
    with open(path, encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if not row["customer"]:
                continue
            orders.append({"customer": row["customer"], "price": float(row["price"]), "count": int(row["count"])})
    return orders


def invoice(orders, customer, tax_rate=0.2):
    total = 0.0
    lines = []
    for order in orders:
        if order["customer"] != customer:
            continue
        cost = order["price"] * order["count"]
        total += cost
        lines.append(f"{order['count']} x {order['price']:.2f} = {cost:.2f}")
    if total > 500:
        total -= 25
        lines.append("Discount for a large order: 25.00")
    lines.append(f"To pay, with tax: {total * (1 + tax_rate):.2f}")
    return "\n".join(lines)
` + "```"

const draftProseTask = "Write an essay on how rivers have shaped the history of cities."

func numberFromEnv(b *testing.B, name string) int {
	b.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), "0"))
	if err != nil {
		b.Fatalf("%s: %v", name, err)
	}
	return n
}

// BenchmarkDrafts compares the starter's reply speed with drafts and without, on the best device. SHALE_TEST_CACHE_MIB
// puts it on the expert tier, and SHALE_TEST_TOKENS shortens the replies. Run it with -benchtime 1x.
func BenchmarkDrafts(b *testing.B) {
	const rounds = 3
	tokens := cmp.Or(numberFromEnv(b, "SHALE_TEST_TOKENS"), 256)
	// The starter has no recurrent state, so a load with drafts off would differ only in having no drafter.
	r := newDraftRig(b, enginetest.Starter(b), options.Engine{ContextTokens: 4096, CacheBytes: units.Size(numberFromEnv(b, "SHALE_TEST_CACHE_MIB")) * units.MiB})
	b.Log(r.info.Placement, r.info.Notes)
	r.run(r.Drafter(), greedyRequest(draftEditTask, min(tokens, 32))) // compiles the card's kernels
	for _, task := range []struct{ name, text string }{{"edit", draftEditTask}, {"prose", draftProseTask}} {
		request := greedyRequest(task.text, tokens)
		// The drafter starts untaught on each task, so the first round pays for its learning.
		d := draft.New(r.runner.Undo(), nil, enginetest.Library(b).Clock)
		var ratios []float64
		var drafted, accepted int
		for round := range rounds {
			var on, off draftRun
			if round%2 == 0 { // the second run of a pair finds the expert cache warmer
				on, off = r.run(d, request), r.run(nil, request)
			} else {
				off, on = r.run(nil, request), r.run(d, request)
			}
			ratios = append(ratios, on.ReplyRate()/off.ReplyRate())
			drafted, accepted = drafted+on.DraftTokens, accepted+on.AcceptedTokens
			b.Logf("%s: %d tokens at %.1f/s with drafts, %d at %.1f/s without: %.2fx; %d of %d accepted; %s", task.name, on.ReplyTokens,
				on.ReplyRate(), off.ReplyTokens, off.ReplyRate(), ratios[round], on.AcceptedTokens, on.DraftTokens, r.compare(on, off))
		}
		slices.Sort(ratios)
		b.ReportMetric(ratios[rounds/2], task.name+"-ratio")
		b.ReportMetric(100*float64(accepted)/float64(max(drafted, 1)), task.name+"-accepted-%")
	}
	b.ReportMetric(0, "ns/op")
}

// compare says whether two greedy replies are equal, and if not, how near each divergence was.
func (r draftRig) compare(on, off draftRun) string {
	if on.Answer == off.Answer {
		return "equal text"
	}
	gaps := r.divergences(on)
	far := slices.DeleteFunc(slices.Clone(gaps), func(gap float32) bool { return gap <= nearTie })
	if len(gaps) == 0 {
		return "other text, though a replay without drafts agrees with every token: this device does not repeat itself exactly"
	}
	return fmt.Sprintf("%d divergences, %d of them near-ties (logit gaps %.3f)", len(gaps), len(gaps)-len(far), gaps)
}
