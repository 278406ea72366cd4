package probe

import (
	"errors"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// loader loads features one by one, so that one which the kernel lacks costs no other.
type loader struct {
	spec    *ebpf.CollectionSpec
	options ebpf.CollectionOptions
}

// loadShared makes the maps and variables, and the calibrating program. direct is reads_directly.
func loadShared(options Options, types *btf.Cache, direct bool) (*loader, *ebpf.Collection, error) {
	spec, err := loadBpf()
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(
		spec.Variables[bpfVarHierarchyId].Set(int32(options.Hierarchy)),
		spec.Variables[bpfVarPsiEnabled].Set(options.PSI),
		spec.Variables[bpfVarForcedQueues].Set(options.forcedQueues),
		spec.Variables[bpfVarReadsDirectly].Set(direct),
	); err != nil {
		return nil, nil, err
	}
	if !direct {
		dropKernelCalls(spec)
	}
	l := &loader{spec: spec, options: ebpf.CollectionOptions{Cache: types}}
	shared, err := l.collection([]string{bpfProgCalibrate}, spec.Variables)
	if err != nil {
		return nil, nil, err
	}
	l.options.MapReplacements = shared.Maps
	return l, shared, nil
}

func hasFunction(types *btf.Cache, name string) bool {
	var function *btf.Func
	kernel, err := types.Kernel()
	return err == nil && kernel.TypeByName(name, &function) == nil
}

// dropKernelCalls removes calls that are never reached, and that an old kernel refuses all the same.
func dropKernelCalls(spec *ebpf.CollectionSpec) {
	for _, program := range spec.Programs {
		for i := range program.Instructions {
			if program.Instructions[i].IsKfuncCall() {
				program.Instructions[i] = asm.Mov.Imm(asm.R0, 0)
			}
		}
	}
}

func (l *loader) collection(programs []string, variables map[string]*ebpf.VariableSpec) (*ebpf.Collection, error) {
	part := *l.spec
	part.Programs, part.Variables = map[string]*ebpf.ProgramSpec{}, variables
	for _, name := range programs {
		part.Programs[name] = l.spec.Programs[name]
	}
	return ebpf.NewCollectionWithOptions(&part, l.options)
}

func (l *loader) load(feature Feature) (h hook) {
	collection, err := l.collection(feature.programs(), nil)
	if err != nil {
		return hook{missing: err}
	}
	defer collection.Close()
	for _, name := range feature.programs() {
		h.programs = append(h.programs, collection.DetachProgram(name))
	}
	return h
}
