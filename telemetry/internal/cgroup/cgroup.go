// Package cgroup reads the memory and CPU limits of the process's control groups, of version 1 or 2.
package cgroup

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Groups are the folders of the process's groups, each followed by its ancestors. Any of them may set a limit.
type Groups struct {
	root                 fs.FS
	memory, cpu, cpuacct []string
}

// Find locates the groups in root, which stands for "/". Where there are none, nothing is limited.
func Find(root fs.FS) Groups {
	g := Groups{root: root}
	membership, mounts := g.text("proc/self/cgroup"), g.text("proc/self/mountinfo")
	folders := func(controller string) []string {
		if v1 := locate(membership, mounts, controller); v1 != nil {
			return v1
		}
		return locate(membership, mounts, "")
	}
	g.memory, g.cpu, g.cpuacct = folders("memory"), folders("cpu"), folders("cpuacct")
	return g
}

// locate returns the folders of a version 1 controller, or of version 2 for the controller "".
func locate(membership, mounts, controller string) []string {
	group := ""
	for line := range strings.Lines(membership) {
		if f := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(f) == 3 && listed(f[1], controller) {
			group = f[2]
		}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\134`, `\`)
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, kind := strings.Fields(before), strings.Fields(after)
		if group == "" || len(mount) < 5 || len(kind) < 3 {
			continue
		}
		if controller == "" && kind[0] == "cgroup2" || kind[0] == "cgroup" && listed(kind[2], controller) {
			return ancestors(unescape.Replace(mount[4]), unescape.Replace(mount[3]), group)
		}
	}
	return nil
}

func listed(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// ancestors lists group and those above it, as far as they are mounted. A container sees only the subtree at top.
func ancestors(mountPoint, top, group string) []string {
	below, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(top, "/")+"/")
	if !inside || strings.HasPrefix(below, "../") {
		below = ""
	}
	var folders []string
	for below = path.Clean("/" + below); ; below = path.Dir(below) {
		folders = append(folders, strings.TrimPrefix(path.Join(mountPoint, below), "/"))
		if below == "/" {
			return folders
		}
	}
}

// Memory narrows the host's total and free bytes to the tightest limits. Cache that can be dropped counts as free.
func (g Groups) Memory(hostTotal, hostFree int64) (total, free int64) {
	total, free = hostTotal, hostFree
	for _, folder := range g.memory {
		limit, limited := g.number(folder, "memory.max", "memory.limit_in_bytes")
		if !limited || limit > hostTotal {
			continue
		}
		used, _ := g.number(folder, "memory.current", "memory.usage_in_bytes")
		stat := g.text(folder + "/memory.stat")
		used -= field(stat, "total_active_file", "active_file") + field(stat, "total_inactive_file", "inactive_file") +
			field(stat, "slab_reclaimable")
		total, free = min(total, limit), min(free, limit-max(used, 0))
	}
	return total, max(free, 0)
}

// CPU returns the tightest quota in cores, or 0 if there is none, and the time used so far by the group that has it.
func (g Groups) CPU() (cores float64, used time.Duration) {
	for depth, folder := range g.cpu {
		quota := g.quota(folder)
		if quota <= 0 || cores > 0 && quota >= cores {
			continue
		}
		spent := time.Duration(field(g.text(folder+"/cpu.stat"), "usage_usec")) * time.Microsecond
		if spent == 0 && len(g.cpuacct) == len(g.cpu) {
			nanoseconds, _ := g.number(g.cpuacct[depth], "cpuacct.usage")
			spent = time.Duration(nanoseconds)
		}
		if spent > 0 {
			cores, used = quota, spent
		}
	}
	return cores, used
}

func (g Groups) quota(folder string) float64 {
	quotaText, periodText, v2 := strings.Cut(g.text(folder+"/cpu.max"), " ")
	if !v2 {
		quotaText = g.text(folder + "/cpu.cfs_quota_us")
	}
	quota, ok := parse(quotaText)
	if !ok {
		return 0
	}
	if !v2 {
		periodText = g.text(folder + "/cpu.cfs_period_us")
	}
	if period, _ := parse(periodText); period > 0 {
		return float64(quota) / float64(period)
	}
	return 0
}

func (g Groups) text(name string) string {
	data, _ := fs.ReadFile(g.root, name) // a missing file sets no limit
	return string(data)
}

// number reads the first of the files that exists. "max" and -1 are no numbers.
func (g Groups) number(folder string, files ...string) (int64, bool) {
	for _, file := range files {
		if text := g.text(folder + "/" + file); text != "" {
			return parse(text)
		}
	}
	return 0, false
}

// field returns the value of the first of the keys that a file of "key value" lines has.
func field(text string, keys ...string) int64 {
	for _, key := range keys {
		for line := range strings.Lines(text) {
			if name, value, _ := strings.Cut(line, " "); name == key {
				n, _ := parse(value)
				return n
			}
		}
	}
	return 0
}

// parse accepts less than 2^60, so that sums cannot overflow; version 1 writes "no limit" as nearly 2^63.
func parse(text string) (int64, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 60)
	if err != nil {
		return 0, false
	}
	return int64(n), true
}
