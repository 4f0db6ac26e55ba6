package kube

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pods returns those of a namespace, or with "" of all.
func Pods(namespace string) Resource { return Resource{"", "v1", "pods", namespace} }

// ListWhere is List with a field selector.
func (c *Client) ListWhere(ctx context.Context, r Resource, fields string, into any) error {
	list, err := c.resource(r).List(ctx, metav1.ListOptions{FieldSelector: fields})
	if err != nil {
		return err
	}
	return convert(list.Items, into)
}

// BudgetError is an eviction that a PodDisruptionBudget does not allow now.
type BudgetError struct{ Reason string }

func (e BudgetError) Error() string { return e.Reason }

// Evict asks for the end of one pod, and not of a later one with its name. A pod that is gone is no error.
func (c *Client) Evict(ctx context.Context, namespace, name, uid string, isDryRun bool) error {
	type object = map[string]any
	text, _ := json.Marshal(object{ // all is plain
		"apiVersion": "policy/v1", "kind": "Eviction", "metadata": object{"name": name, "namespace": namespace},
		"deleteOptions": deleteOptions(uid, isDryRun),
	})
	err := sendTo(c.rest.Post(), Pods(namespace), false).Name(name).SubResource("eviction").
		SetHeader("Content-Type", "application/json").Body(text).MaxRetries(0).Do(ctx).Error()
	if cause, isBudget := apierrors.StatusCause(err, "DisruptionBudget"); isBudget {
		return BudgetError{strings.Replace(cause.Message, "The disruption budget", "its PodDisruptionBudget", 1)}
	}
	return unlessGone(err)
}

// Delete deletes one object, and not a later one with its name. An object that is gone is no error.
func (c *Client) Delete(ctx context.Context, r Resource, name, uid string, isDryRun bool) error {
	return unlessGone(c.resource(r).Delete(ctx, name, deleteOptions(uid, isDryRun)))
}

func deleteOptions(uid string, isDryRun bool) metav1.DeleteOptions {
	options := metav1.NewPreconditionDeleteOptions(uid)
	if isDryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return *options
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID") {
		return nil
	}
	return err
}

// IsForbidden reports whether the user lacks a permission. A namespace that is being deleted forbids things too, for a while.
func IsForbidden(err error) bool {
	return errors.Is(err, ErrForbidden) || apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, "NamespaceTerminating")
}
