package kube

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// The kernel's smallest quota is 1 ms, which is 10m of the usual period.
	minMillicores = 10
	maxCores      = 8192
	minMemory     = 1 << 20
	maxMemory     = 1 << 60
)

// ParseCPU reads a CPU quantity, such as 500m or 1.5, as millicores.
func ParseCPU(text string) (int64, error) {
	const remedy = "write cores or millicores, such as 2, 0.5 or 500m"
	quantity, err := parseQuantity(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a CPU quantity: %s", text, remedy)
	case quantity.CmpInt64(maxCores) > 0:
		return 0, fmt.Errorf("%q is more than %d cores: %s", text, maxCores, remedy)
	case quantity.Sign() <= 0 || quantity.MilliValue() < minMillicores:
		return 0, fmt.Errorf("%q is less than %dm, the lowest limit that the kernel allows: %s", text, minMillicores, remedy)
	}
	return quantity.MilliValue(), nil
}

// ParseMemory reads a memory quantity, such as 256Mi or 1G, as bytes.
func ParseMemory(text string) (int64, error) {
	const remedy = "write it as in Kubernetes, such as 256Mi or 2Gi"
	quantity, err := parseQuantity(text)
	switch {
	case err != nil || quantity.CmpInt64(maxMemory) > 0:
		return 0, fmt.Errorf("%q is not a memory quantity: %s", text, remedy)
	case quantity.CmpInt64(minMemory) < 0:
		return 0, fmt.Errorf("%q is less than 1Mi (a plain number is bytes, and m is thousandths of a byte): %s", text, remedy)
	}
	return quantity.Value(), nil
}

func parseQuantity(text string) (resource.Quantity, error) {
	// Pod owners write some of these, and an exponent such as 1e999999999 takes minutes to expand.
	if exponent := strings.IndexAny(text, "eE"); len(text) > 32 || (exponent >= 0 && len(text)-exponent > 3) {
		return resource.Quantity{}, resource.ErrNumeric
	}
	return resource.ParseQuantity(strings.TrimSpace(text))
}
