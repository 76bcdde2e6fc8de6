package cache

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// Usage is what one section holds.
type Usage struct {
	Section Section `json:"name"`
	Purpose string  `json:"-"`
	Entries int     `json:"entries"`
	Bytes   int64   `json:"bytes"`
}

func allSections() []Usage {
	return []Usage{
		{Section: Providers, Purpose: "provider packages"},
		{Section: Installations, Purpose: "the packages that each lock file selects"},
		{Section: Schemas, Purpose: "provider schemas"},
		{Section: Checks, Purpose: "checksums and versions of programs"},
		{Section: Sources, Purpose: "remote sources"},
		{Section: Timings, Purpose: "how long each stack took"},
		{Section: Removed, Purpose: "which removed stacks left nothing behind"},
	}
}

// Measure adds up each section. What another run removes meanwhile is left out.
func (d Dir) Measure() []Usage {
	sections := allSections()
	for i := range sections {
		usage, dir := &sections[i], d.Path(sections[i].Section, "")
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil
			}
			if filepath.Dir(path) == dir && !strings.HasPrefix(entry.Name(), ".") {
				usage.Entries++
			}
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				usage.Bytes += info.Size()
			}
			return nil
		})
	}
	return sections
}

// Names lists the sections.
func Names() []string {
	var names []string
	for _, usage := range allSections() {
		names = append(names, string(usage.Section))
	}
	return names
}

// Select gives the sections of these names, or all of them for none.
func Select(names []string) ([]Section, error) {
	if len(names) == 0 {
		names = Names()
	}
	var sections []Section
	for _, name := range names {
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("the cache has no section %q. It has %s", name, strings.Join(Names(), ", "))
		}
		sections = append(sections, Section(name))
	}
	return sections, nil
}

// Total adds up the sizes of sections.
func Total(sections []Usage) (bytes int64) {
	for _, usage := range sections {
		bytes += usage.Bytes
	}
	return bytes
}

// Size spells a number of bytes for people.
func Size(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, units := float64(bytes)/1000, "kMGT"
	for ; size >= 999.95 && len(units) > 1; units = units[1:] {
		size /= 1000
	}
	return fmt.Sprintf("%.1f %cB", size, units[0])
}
