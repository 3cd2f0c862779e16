package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
)

// eachMethod runs f for every method that the CPU claims, whether or not it passed the self-test.
func eachMethod(t *testing.T, f func(t *testing.T, m method, rng *rand.Rand)) {
	t.Helper()
	for _, m := range needMethods(t) {
		t.Run(fmt.Sprintf("%v/%s", m.typ, m.level), func(t *testing.T) { f(t, m, rand.New(rand.NewPCG(3, 4))) })
	}
}

func needMethods(t testing.TB) []method {
	t.Helper()
	if len(methods()) == 0 {
		t.Skip("this CPU has no vector kernels")
	}
	return methods()
}

func normals(rng *rand.Rand, tokens, cols int) [][]float32 {
	rows := make([][]float32, tokens)
	for i := range rows {
		for range cols {
			rows[i] = append(rows[i], float32(rng.NormFloat64()))
		}
	}
	return rows
}

func randomJob(rng *rand.Rand, inner, outer format, hidden, outputs int, in [][]float32) Job {
	cols := len(in[0])
	return Job{
		Gate: inner.random(rng, hidden, cols), Up: inner.random(rng, hidden, cols), Down: outer.random(rng, outputs, hidden),
		In: in, Out: normals(rng, len(in), outputs),
	}
}

func decode(m Matrix) [][]float64 {
	if m.Rows == 0 {
		return nil
	}
	return slices.Collect(slices.Chunk(find(methods(), m.Type).decodeRow(m.Data), m.Cols))
}

// product returns rows times x plus bias, and the length that the product would have if its terms neither cancelled
// nor agreed.
func product(rows [][]float64, x []float64, bias []float32) (out []float64, terms float64) {
	out = make([]float64, len(rows))
	for r, b := range bias {
		out[r] = float64(b)
	}
	for r, row := range rows {
		for i, w := range row {
			out[r] += w * x[i]
			terms += w * x[i] * w * x[i]
		}
	}
	return out, math.Sqrt(terms)
}

func widened(values []float32) (wide []float64) {
	for _, v := range values {
		wide = append(wide, float64(v))
	}
	return wide
}

// distance returns the lengths of got - want and of want.
func distance(got []float32, want []float64) (diff, size float64) {
	for i := range want {
		diff = math.Hypot(diff, float64(got[i])-want[i])
		size = math.Hypot(size, want[i])
	}
	return diff, size
}

// checkJob allows for two roundings to 8 bits, each of about 0.6%.
func checkJob(t *testing.T, job Job) {
	t.Helper()
	checkJobWithin(t, job, 0.025)
}

// checkJobWithin compares a job's outputs with float64. Rounding goes by the size of a sum's terms, however much of
// them cancels.
func checkJobWithin(t *testing.T, job Job, tolerance float64) {
	t.Helper()
	gateRows, upRows, downRows := decode(job.Gate), decode(job.Up), decode(job.Down)
	for token, in := range job.In {
		gate, _ := product(gateRows, widened(in), job.GateBias)
		hidden, _ := product(upRows, widened(in), job.UpBias)
		if len(gate) == 0 {
			gate = make([]float64, len(hidden))
		}
		for i, u := range hidden {
			hidden[i] = defined(job.Activation, gate[i], u)
		}
		want, terms := product(downRows, hidden, job.DownBias)
		diff, size := distance(job.Out[token], want)
		if off := diff / max(size, terms); !(off < tolerance) {
			t.Errorf("token %d: relative error %.2g, want under %g", token, off, tolerance)
		}
	}
}

func compute(team *Team, jobs ...Job) {
	team.Start(jobs)
	team.Wait()
}

func TestExpertsMatchFloat64(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method, rng *rand.Rand) {
		team := newTeam(3, []method{m})
		defer team.Close()
		in := normals(rng, 3, 512+m.blockCols())
		jobs := []Job{
			randomJob(rng, m.format, m.format, 256+m.blockCols(), 301, in),
			randomJob(rng, m.format, m.format, m.blockCols(), 67, in[1:2]),
			randomJob(rng, m.format, m.format, m.blockCols(), 64, [][]float32{in[1][:m.blockCols()]}),
		}
		compute(team, jobs...)
		for _, job := range jobs {
			checkJob(t, job)
		}
	})
}

func TestTypesMixInOneExpert(t *testing.T) {
	team := NewTeam(64)
	defer team.Close()
	eachMethod(t, func(t *testing.T, m method, rng *rand.Rand) {
		if !Supports(m.typ) {
			t.Fatal("Supports = false, want true")
		}
		job := randomJob(rng, m.format, q2Format(), 128, 80, normals(rng, 2, 768))
		job.Up = q2Format().random(rng, 128, 768)
		compute(team, job)
		checkJob(t, job)
	})
}

func TestFlagshipShape(t *testing.T) {
	needMethods(t)
	team, rng := NewTeam(14), rand.New(rand.NewPCG(3, 4))
	defer team.Close()
	job := randomJob(rng, q2Format(), q2Format(), 640, 2560, normals(rng, 1, 2560))
	compute(team, job)
	checkJob(t, job)
}

func TestResultsDoNotDependOnThreadsOrCompany(t *testing.T) {
	list, rng := needMethods(t), rand.New(rand.NewPCG(5, 6))
	in := normals(rng, 4, 1024)
	alone := newTeam(1, list)
	defer alone.Close()
	var jobs []Job
	var want [][][]float32
	for i := range 6 {
		job := randomJob(rng, q2Format(), q2Format(), 320, 1023, in[i%4:])
		compute(alone, job)
		want = append(want, job.Out)
		job.Out = normals(rng, len(job.In), 1023)
		jobs = append(jobs, job)
	}
	for _, threads := range []int{2, 3, 16} {
		team := newTeam(threads, list)
		for round := range 100 {
			from := rng.IntN(len(jobs))
			some := jobs[from : from+rng.IntN(len(jobs)-from+1)]
			compute(team, some...)
			for i, job := range some {
				if !slices.EqualFunc(job.Out, want[from+i], slices.Equal) {
					t.Fatalf("%d threads, round %d: job %d differs from one thread's result", threads, round, from+i)
				}
				for _, out := range job.Out {
					clear(out)
				}
			}
		}
		team.Close()
	}
}

func smallJob(t *testing.T) Job {
	needMethods(t)
	rng := rand.New(rand.NewPCG(7, 8))
	return randomJob(rng, q2Format(), q2Format(), 128, 200, normals(rng, 2, 320))
}

// synctest.Wait returns only when every worker is asleep.
func TestSleepingWorkersWakeAndFinishWithoutTheCaller(t *testing.T) {
	job := smallJob(t)
	synctest.Test(t, func(t *testing.T) {
		team := newTeam(1, methods())
		defer team.Close()
		team.work.spin, team.progress.spin = 0, 0 // the fake clock stands still while a thread spins
		team.workers.Go(team.serve)
		team.workers.Go(team.serve)
		synctest.Wait()
		team.Start([]Job{job})
		synctest.Wait()
		checkJob(t, job)
	})
}

func TestSpinningEnds(t *testing.T) {
	s := newSignal(idleSpin)
	looks := 0
	s.await(func() bool { looks++; return s.sleepers.Load() > 0 })
	if looks < 3 {
		t.Errorf("looked %d times before going to sleep, want a spin", looks)
	}
}

func TestStartAndCloseFinishEarlierJobs(t *testing.T) {
	first, second := smallJob(t), smallJob(t)
	team := NewTeam(0)
	team.Start([]Job{first, {}})
	team.Start([]Job{second})
	team.Close()
	checkJob(t, first)
	checkJob(t, second)
}

func TestCallsDoNotAllocate(t *testing.T) {
	jobs := []Job{smallJob(t), smallJob(t)}
	for _, family := range families() {
		jobs = append(jobs, family.job(rand.New(rand.NewPCG(1, 2)), q8Format(), 64, 64, 3))
	}
	team := NewTeam(2)
	defer team.Close()
	if got := testing.AllocsPerRun(200, func() { compute(team, jobs...) }); got != 0 {
		t.Errorf("%v allocations a call, want 0", got)
	}
}

func TestBadJobsPanicAndLeaveTheTeamUsable(t *testing.T) {
	team := NewTeam(2)
	defer team.Close()
	for name, spoil := range map[string]func(*Job){
		"short data":       func(j *Job) { j.Down.Data = j.Down.Data[1:] },
		"short input":      func(j *Job) { j.In[1] = j.In[1][1:] },
		"short output":     func(j *Job) { j.Out[1] = j.Out[1][1:] },
		"missing output":   func(j *Job) { j.Out = j.Out[:1] },
		"other width":      func(j *Job) { j.Up.Rows /= 2 },
		"part of a block":  func(j *Job) { j.Gate.Rows, j.Up.Rows, j.Down.Cols = 96, 96, 96 },
		"unsupported type": func(j *Job) { j.Up.Type = 0 },
		"missing gate":     func(j *Job) { j.Gate = Matrix{} },
		"needless gate":    func(j *Job) { j.Activation.Function = ReLUSquared },
		"short bias":       func(j *Job) { j.DownBias = make([]float32, j.Down.Rows-1) },
		"long bias":        func(j *Job) { j.UpBias = make([]float32, j.Up.Rows+1) },
		"missing limit":    func(j *Job) { j.Activation.Function = SwiGLUClamp },
		"needless limit":   func(j *Job) { j.Activation.Limit = 7 },
		"missing alpha":    func(j *Job) { j.Activation = Activation{Function: SwiGLUOAI, Limit: 7} },
		"unknown function": func(j *Job) { j.Activation.Function = -1 },
	} {
		t.Run(name, func(t *testing.T) {
			good, bad := smallJob(t), smallJob(t)
			spoil(&bad)
			defer func() {
				if recover() == nil {
					t.Error("Start accepted the job")
				}
				compute(team, good)
				checkJob(t, good)
			}()
			team.Start([]Job{good, bad})
		})
	}
}

func TestEachCallsEveryPartOnceBetweenJobs(t *testing.T) {
	team := NewTeam(3)
	defer team.Close()
	for count := range 200 {
		job := smallJob(t)
		team.Start([]Job{job})
		calls := make([]int, count%20)
		for _, on := range []*Team{team, nil} {
			on.Each(len(calls), func(i int) { calls[i]++ })
		}
		if slices.ContainsFunc(calls, func(n int) bool { return n != 2 }) {
			t.Fatalf("two rounds made the calls %v", calls)
		}
		checkJob(t, job)
	}
}
