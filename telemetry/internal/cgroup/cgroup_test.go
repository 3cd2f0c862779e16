package cgroup

import (
	"math/rand/v2"
	"testing"
	"testing/fstest"
	"time"
)

const (
	v2Mount = "30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
	v1Mount = "31 25 0:27 /docker/x /v1/memory rw - cgroup cgroup rw,memory\n32 25 0:28 /docker/x /v1/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
	v1Group = "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x\n0::/\n"
)

type files map[string]string

func find(groups, mounts string, others files) Groups {
	root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(groups)}, "proc/self/mountinfo": {Data: []byte(mounts)}}
	for name, text := range others {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return Find(root)
}

func TestMemory(t *testing.T) {
	for _, c := range []struct {
		name, groups, mounts string
		files                files
		total, free          int64 // on a host with 1000, of which 800 are free
	}{
		{"no groups", "", "", nil, 1000, 800},
		{"no limit", "0::/a\n", v2Mount, files{"cg/a/memory.max": "max", "cg/a/memory.current": "900"}, 1000, 800},
		{"cache is free, shared memory is not", "0::/\n", v2Mount, files{"cg/memory.max": "500", "cg/memory.current": "480",
			"cg/memory.stat": "anon 100\nfile 370\nshmem 70\ninactive_file 200\nactive_file 100\nslab_reclaimable 10"}, 500, 330},
		{"an ancestor is fuller", "0::/a/b\n", v2Mount, files{"cg/a/b/memory.max": "400", "cg/a/b/memory.current": "100",
			"cg/a/memory.max": "600", "cg/a/memory.current": "550"}, 400, 50},
		{"the host has less left", "0::/\n", v2Mount, files{"cg/memory.max": "950", "cg/memory.current": "10"}, 950, 800},
		{"over the limit", "0::/\n", v2Mount, files{"cg/memory.max": "500", "cg/memory.current": "520"}, 500, 0},
		{"a group outside the namespace", "0::/../other\n", v2Mount, files{"cg/memory.max": "500"}, 500, 500},
		{"a space in the mount point", "0::/\n", `1 0 0:1 / /c\040g rw - cgroup2 none rw`, files{"c g/memory.max": "500"}, 500, 500},
		{"version 1 in Docker", v1Group, v2Mount + v1Mount, files{"v1/memory/memory.limit_in_bytes": "500", "v1/memory/memory.usage_in_bytes": "400",
			"v1/memory/memory.stat": "inactive_file 1\nactive_file 1\ntotal_inactive_file 200\ntotal_active_file 50"}, 500, 350},
		{"version 1 without a limit", v1Group, v1Mount, files{"v1/memory/memory.limit_in_bytes": "9223372036854771712"}, 1000, 800},
	} {
		if total, free := find(c.groups, c.mounts, c.files).Memory(1000, 800); total != c.total || free != c.free {
			t.Errorf("%s: got %d with %d free, want %d with %d", c.name, total, free, c.total, c.free)
		}
	}
}

func TestCPU(t *testing.T) {
	for _, c := range []struct {
		name, groups, mounts string
		files                files
		cores                float64
		used                 time.Duration
	}{
		{"no quota", "0::/\n", v2Mount, files{"cg/cpu.max": "max 100000", "cg/cpu.stat": "usage_usec 5"}, 0, 0},
		{"an ancestor is tighter", "0::/a\n", v2Mount, files{"cg/a/cpu.max": "400 100", "cg/a/cpu.stat": "usage_usec 5",
			"cg/cpu.max": "150 100", "cg/cpu.stat": "usage_usec 9"}, 1.5, 9 * time.Microsecond},
		{"version 1", v1Group, v1Mount, files{"v1/cpu/cpu.cfs_quota_us": "50", "v1/cpu/cpu.cfs_period_us": "100", "v1/cpu/cpuacct.usage": "7"}, 0.5, 7},
		{"version 1 without a quota", v1Group, v1Mount, files{"v1/cpu/cpu.cfs_quota_us": "-1", "v1/cpu/cpu.cfs_period_us": "100"}, 0, 0},
	} {
		if cores, used := find(c.groups, c.mounts, c.files).CPU(); cores != c.cores || used != c.used {
			t.Errorf("%s: got %v cores and %v, want %v and %v", c.name, cores, used, c.cores, c.used)
		}
	}
}

func TestDamagedFilesNeverRaiseTheHostsFigures(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	damage := func(text string) string {
		parts := []string{"", "", "-", " ", "\n", ":", "/../", "99999999999999999999", "max"}
		from := random.IntN(len(text))
		return text[:from] + parts[random.IntN(len(parts))] + text[min(from+random.IntN(2), len(text)):]
	}
	for range 3000 {
		others := files{"cg/a/memory.max": damage("500"), "cg/a/memory.current": damage("400"), "cg/a/memory.stat": damage("active_file 90")}
		groups, mounts := damage("0::/a\n"), damage(v2Mount)
		if total, free := find(groups, mounts, others).Memory(1000, 800); free < 0 || free > total || free > 800 || total > 1000 {
			t.Fatalf("%q, %q, %q: %d with %d free", groups, mounts, others, total, free)
		}
	}
}
