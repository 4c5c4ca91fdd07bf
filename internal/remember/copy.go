package remember

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	v1 "driftguard.io/driftguard/api/v1"
)

// The keys of the ConfigMap. Each holds a document with a version of its own.
const (
	countsKey    = "replicas.json"
	recordKey    = "record.json"
	promotionKey = "promotion.json"
)

// Copy is an instance's ConfigMap in one member.
type Copy struct {
	Counts Counts
	// Damage says why the counts do not parse.
	Damage error

	record    *record
	promotion *promotion
	// damaged is set if either of those two does not parse.
	damaged bool

	configMap *corev1.ConfigMap
	// edits are the documents to write, by key.
	edits map[string]string
}

// Read returns a member's copy. One that does not exist is empty.
func Read(ctx context.Context, c kubernetes.Interface, instance types.NamespacedName) (Copy, error) {
	name := "driftguard-replicas-" + instance.Name
	configMap, err := c.CoreV1().ConfigMaps(instance.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		configMap = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: instance.Namespace, Name: name}}
	} else if err != nil {
		return Copy{}, err
	}
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, v1.LabelInstance, instance.Name)
	return parse(configMap)
}

func parse(configMap *corev1.ConfigMap) (Copy, error) {
	counts, countsErr := decode[Counts](configMap.Data, countsKey)
	rec, recordErr := decode[record](configMap.Data, recordKey)
	prom, promotionErr := decode[promotion](configMap.Data, promotionKey)
	if errors.Is(errors.Join(countsErr, recordErr, promotionErr), errNewerFormat) {
		return Copy{}, fmt.Errorf("ConfigMap %s/%s: %w", configMap.Namespace, configMap.Name, errNewerFormat)
	}
	c := Copy{configMap: configMap, record: rec, promotion: prom, damaged: recordErr != nil || promotionErr != nil}
	if rec != nil && !rec.sound() {
		c.record, c.damaged = nil, true
	}
	if counts != nil {
		c.Counts = *counts
	}
	if countsErr != nil {
		c.Damage = fmt.Errorf("ConfigMap %s/%s is damaged: %w", configMap.Namespace, configMap.Name, countsErr)
	}
	return c, nil
}

var errNewerFormat = errors.New("a newer driftguard wrote it, so this one leaves it alone")

// decode returns nil for a key that is absent.
func decode[T Counts | record | promotion](data map[string]string, key string) (*T, error) {
	text, ok := data[key]
	if !ok {
		return nil, nil
	}
	var header struct{ Version int }
	if err := json.Unmarshal([]byte(text), &header); err != nil {
		return nil, err
	}
	if header.Version > formatVersion {
		return nil, errNewerFormat
	}
	document := new(T)
	if err := json.Unmarshal([]byte(text), document); err != nil {
		return nil, err
	}
	return document, nil
}

func edit[T Counts | record | promotion](c *Copy, key string, document T) {
	// These types hold nothing that can fail to encode.
	text, _ := json.Marshal(document)
	if c.edits == nil {
		c.edits = map[string]string{}
	}
	c.edits[key] = string(text)
}

func (c *Copy) setCounts(counts Counts) {
	c.Counts, c.Damage = counts, nil
	edit(c, countsKey, counts)
}

func (c *Copy) setRecord(r record) {
	c.record = &r
	edit(c, recordKey, r)
}

func (c *Copy) setPromotion(p promotion) {
	c.promotion = &p
	edit(c, promotionKey, p)
}

// write stores the edits, and conflicts if the ConfigMap has changed since it was read.
func (c *Copy) write(ctx context.Context, client kubernetes.Interface) error {
	if len(c.edits) == 0 {
		return nil
	}
	if c.configMap.Data == nil {
		c.configMap.Data = map[string]string{}
	}
	maps.Copy(c.configMap.Data, c.edits)
	configMaps := client.CoreV1().ConfigMaps(c.configMap.Namespace)
	var err error
	if c.configMap.ResourceVersion == "" {
		c.configMap, err = configMaps.Create(ctx, c.configMap, metav1.CreateOptions{FieldManager: v1.FieldManager})
	} else {
		c.configMap, err = configMaps.Update(ctx, c.configMap, metav1.UpdateOptions{FieldManager: v1.FieldManager})
	}
	return err
}

// raced reports whether somebody else wrote the ConfigMap first.
func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// Copies are the copies of the members that answered.
type Copies map[v1.ClusterName]Copy

// Newest returns the counts that were written last.
func (c Copies) Newest() (newest Counts) {
	for _, one := range c {
		if one.Counts.Updated.After(newest.Updated) {
			newest = one.Counts
		}
	}
	return newest
}
