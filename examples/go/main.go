// Calls the service with the standard library alone.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// Float is a float64 that also reads and writes "Infinity", "-Infinity" and "NaN".
// Use *Float where an element may be null, that is, missing.
type Float float64

func (f *Float) UnmarshalJSON(text []byte) error {
	x, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	*f = Float(x)
	return err
}

func (f Float) MarshalJSON() ([]byte, error) {
	switch x := float64(f); {
	case math.IsNaN(x):
		return []byte(`"NaN"`), nil
	case math.IsInf(x, 1):
		return []byte(`"Infinity"`), nil
	case math.IsInf(x, -1):
		return []byte(`"-Infinity"`), nil
	default:
		return json.Marshal(x)
	}
}

type Object = map[string]any

// Problem is the body of every error.
type Problem struct {
	Status int
	Detail string
}

func (p Problem) Error() string { return fmt.Sprintf("%d: %s", p.Status, p.Detail) }

func setting(name, fallback string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return fallback
}

func call(operation string, request Object, result any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	url := setting("VARIATE_URL", "http://127.0.0.1:8000") + "/v1/" + operation
	post, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Authorization", "Bearer "+setting("VARIATE_API_KEY", "none"))
	reply, err := http.DefaultClient.Do(post)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		return json.NewDecoder(reply.Body).Decode(result)
	}
	var problem Problem
	if json.NewDecoder(reply.Body).Decode(&problem) != nil {
		return Problem{reply.StatusCode, reply.Status}
	}
	return problem
}

func main() {
	pareto := Object{"family": "pareto", "scale": 1, "alpha": 2}
	points := []Float{0.5, 2, Float(math.Inf(1))}

	var reply struct {
		Result   []Float
		Gradient map[string][]Float
	}
	if err := call("log_prob/gradient", Object{"distribution": pareto, "value": points}, &reply); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("log_prob: %.4f\n", reply.Result)
	fmt.Printf("its derivative in alpha: %.4f\n", reply.Gradient["alpha"])

	fmt.Println("an error:", call("ppf", Object{"distribution": pareto, "value": 0.5}, &reply))
}
