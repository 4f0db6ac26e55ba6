package main

import (
	"bytes"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"slices"
)

// printer writes the exported declarations of a package, and the unexported types that they embed.
type printer struct {
	bytes.Buffer
	pkg     *types.Package
	imports map[string]bool
	queue   []types.Object
}

func declarations(pkg *types.Package) ([]byte, error) {
	p := &printer{pkg: pkg, imports: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			p.queue = append(p.queue, object)
		}
	}
	for i := 0; i < len(p.queue); i++ { // the queue grows
		p.declare(p.queue[i])
	}
	header := fmt.Appendf(nil, "package %s\n\n", pkg.Name())
	for _, path := range slices.Sorted(maps.Keys(p.imports)) {
		header = fmt.Appendf(header, "import %q\n", path)
	}
	return format.Source(append(header, p.Bytes()...))
}

func (p *printer) qualify(other *types.Package) string {
	if other == p.pkg {
		return ""
	}
	p.imports[other.Path()] = true
	return other.Name()
}

func (p *printer) typeName(t types.Type) string { return types.TypeString(t, p.qualify) }

func (p *printer) declare(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		typeName := ""
		if basic, isBasic := object.Type().(*types.Basic); !isBasic || basic.Info()&types.IsUntyped == 0 {
			typeName = p.typeName(object.Type())
		}
		fmt.Fprintf(p, "const %s %s = %s\n", object.Name(), typeName, object.Val().ExactString())
	case *types.TypeName:
		p.declareType(object)
	default:
		fmt.Fprintln(p, types.ObjectString(object, p.qualify))
	}
}

func (p *printer) declareType(object *types.TypeName) {
	named, isNamed := object.Type().(*types.Named)
	if !isNamed {
		fmt.Fprintf(p, "type %s = %s\n", object.Name(), p.typeName(types.Unalias(object.Type())))
		return
	}
	fmt.Fprintf(p, "\ntype %s ", object.Name())
	if fields, isStruct := named.Underlying().(*types.Struct); isStruct {
		p.writeStruct(fields)
	} else {
		fmt.Fprintln(p, p.typeName(named.Underlying()))
	}
	for method := range named.Methods() {
		if method.Exported() {
			fmt.Fprintf(p, "func (%s) %s", p.typeName(method.Signature().Recv().Type()), method.Name())
			types.WriteSignature(&p.Buffer, method.Signature(), p.qualify)
			fmt.Fprintln(p)
		}
	}
	fmt.Fprintln(p)
}

// writeStruct keeps one fact about the unexported fields: whether the struct can be compared.
func (p *printer) writeStruct(fields *types.Struct) {
	fmt.Fprintln(p, "struct {")
	isComparable := true
	for i := range fields.NumFields() {
		field := fields.Field(i)
		switch {
		case field.Embedded():
			fmt.Fprint(p, p.typeName(field.Type()))
			if local := p.pkg.Scope().Lookup(field.Name()); !field.Exported() && local != nil && !slices.Contains(p.queue, local) {
				p.queue = append(p.queue, local)
			}
		case field.Exported():
			fmt.Fprint(p, field.Name(), " ", p.typeName(field.Type()))
		default:
			isComparable = isComparable && types.Comparable(field.Type())
			continue
		}
		if tag := fields.Tag(i); tag != "" {
			fmt.Fprintf(p, " %#q", tag)
		}
		fmt.Fprintln(p)
	}
	if !isComparable {
		fmt.Fprintln(p, "_ func()")
	}
	fmt.Fprintln(p, "}")
}
