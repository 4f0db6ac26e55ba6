// Package suggest finds the word that a user probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// Closest returns the choice nearest to word, or "" if none is near.
func Closest(word string, choices []string) string {
	best, bestDistance := "", min(len(word)/3+1, 4)+1
	for _, choice := range choices {
		if len(word) > len(choice)+bestDistance {
			continue
		}
		if distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(choice), nil); distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	return best
}

// Remedy proposes the nearest choice, or else lists them all.
func Remedy(word string, choices []string) string {
	if closest := Closest(word, choices); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return "use one of: " + strings.Join(choices, ", ")
}
