package member

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/workload"
)

const (
	// pageSize bounds the memory that untrimmed objects take during a list.
	pageSize    = 200
	pageTimeout = 30 * time.Second
	// The server is asked to end each watch after watchRound. One that is still
	// open watchGrace later is being held by something in between.
	watchRound     = 30 * time.Second
	watchGrace     = 10 * time.Second
	reloadInterval = 5 * time.Second
)

var errStalled = &Fault{v1.ReasonWatchStalled, "a watch has stalled although the API server answers; look for a proxy or load balancer in between"}

// resource is the part of a typed client that a feed uses.
type resource[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// lister reads one resource as rows.
type lister struct {
	list    func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
	options metav1.ListOptions
	// kind is nil unless the objects are workloads.
	kind *workload.Kind
}

func (l lister) trim(object runtime.Object) row {
	if l.kind != nil {
		return trimWorkload(l.kind.Read(object))
	}
	return trim(object)
}

func newLister[L runtime.Object](r resource[L], options metav1.ListOptions) lister {
	list := func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return r.List(ctx, o) }
	return lister{list: list, watch: r.Watch, options: options}
}

// each passes on the objects of a consistent list page by page, so that few are held at once. Each page has the timeout.
func (l lister) each(ctx context.Context, timeout time.Duration, see func(runtime.Object)) (string, error) {
	var resourceVersion string
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		page, err := l.list(ctx, options)
		if err != nil {
			return nil, err
		}
		resourceVersion, err = meta.NewAccessor().ResourceVersion(page)
		return page, err
	}}
	if err := pages.EachListItem(ctx, l.options, func(object runtime.Object) error {
		see(object)
		return nil
	}); err != nil {
		return "", err
	}
	return resourceVersion, nil
}

func (l lister) read(ctx context.Context) ([]row, string, error) {
	var rows []row
	resourceVersion, err := l.each(ctx, pageTimeout, func(object runtime.Object) { rows = append(rows, l.trim(object)) })
	return rows, resourceVersion, err
}

// feed keeps a table in step with one resource.
type feed struct {
	lister
	table           *table
	changed         func(namespace string, minor bool)
	resourceVersion string
	pacer           pacer
}

func (f *feed) load(ctx context.Context) error {
	rows, resourceVersion, err := f.read(ctx)
	if err != nil {
		return err
	}
	f.resourceVersion = resourceVersion
	for _, namespace := range f.table.replace(rows) {
		f.changed(namespace, false)
	}
	return nil
}

func (f *feed) tryWatch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	w, err := f.watch(ctx, metav1.ListOptions{ResourceVersion: f.resourceVersion})
	if err == nil {
		w.Stop()
	}
	return err
}

// follow returns only when the table can no longer be trusted.
func (f *feed) follow(ctx context.Context) error {
	for {
		// The pause keeps a server that ends every watch at once from causing a hot loop.
		pause := time.After(250 * time.Millisecond)
		if err := f.round(ctx, watchRound); err != nil {
			return err
		}
		<-pause
	}
}

// persist follows until ctx ends, and lists again after each failure.
func (f *feed) persist(ctx context.Context, loaded bool) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !loaded {
			loaded = f.load(ctx) == nil
		}
		if loaded {
			_ = f.follow(ctx)
		}
		loaded = false
	}, reloadInterval)
}

func (f *feed) round(ctx context.Context, length time.Duration) error {
	roundCtx, cancel := context.WithTimeout(ctx, length+watchGrace)
	defer cancel()
	options := f.options
	options.ResourceVersion, options.AllowWatchBookmarks = f.resourceVersion, true
	options.TimeoutSeconds = ptr.To(int64(length.Seconds()))

	w, err := f.watch(roundCtx, options)
	if err == nil {
		defer w.Stop()
		err = f.consume(w)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(roundCtx.Err(), context.DeadlineExceeded):
		return errStalled
	case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
		return f.load(ctx)
	}
	return err
}

func (f *feed) consume(w watch.Interface) error {
	for event := range w.ResultChan() {
		object, ok := event.Object.(metav1.Object)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		f.resourceVersion = object.GetResourceVersion()
		if event.Type == watch.Bookmark {
			continue
		}
		r := f.trim(event.Object)
		if changed, minor := f.table.apply(r, event.Type == watch.Deleted); changed {
			f.pacer.tell(r.namespace, minor, len(f.table.in(r.namespace)), f.changed)
		}
	}
	return nil
}
