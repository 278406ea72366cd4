package advice

import "testing"

func FuzzBudgetIsAShare(f *testing.F) {
	f.Add("2 %")
	f.Add("NaN")
	f.Fuzz(func(t *testing.T, text string) {
		if budget, err := ParseBudget(text); (err == nil) != (budget > 0 && budget < 1) {
			t.Errorf("%v, %v", budget, err)
		}
	})
}
